#include "symbol/indexer.h"

#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/spawn.h"

#define MAX_ANSWERS 32 /* Its limit on CPU time is for all of them together. */

static int receive(const struct pt_indexer_call *call, int socket, struct pt_indexer_reply *reply,
		   int *ret_fd, struct pt_error *err)
{
	int r = pt_wait_readable(socket, call->cancel_fd, call->deadline_ns);
	if (r < 0)
		return pt_fail(err, r, "the indexer did not finish in time");
	if (pt_message_receive(socket, reply, sizeof(*reply), ret_fd, 1) != sizeof(*reply))
		return pt_fail(err, -EPIPE, "the indexer crashed or was killed");
	reply->text[sizeof(reply->text) - 1] = '\0';
	return 0;
}

static int converse(const struct pt_indexer_call *call, int socket, struct pt_index *ret,
		    struct pt_error *err)
{
	const int fds[] = { call->parcel, call->offsets_fd };
	struct pt_indexer_reply reply;
	PT_AUTO_FD fd = -1;

	/* A failure to send shows as a missing reply. */
	pt_message_send(socket, &call->request, sizeof(call->request), fds, fds[1] < 0 ? 1 : 2);
	int r = receive(call, socket, &reply, &fd, err);
	if (r >= 0 && reply.outcome == PT_INDEXER_WANTS_DEBUG_FILE) {
		PT_AUTO_FD debug =
			call->find_debug ? call->find_debug(call->context, reply.text) : -1;

		pt_close(&fd);
		pt_message_send(socket, "", 1, &debug, debug >= 0);
		r = receive(call, socket, &reply, &fd, err);
	}
	if (r < 0)
		return r;
	if (reply.outcome != PT_INDEXER_DONE)
		return pt_fail(err, -ENOEXEC, "%s", reply.text);
	r = pt_index_map(fd, call->request.max_bytes, ret);
	if (r < 0)
		return pt_fail(err, r, "cannot use the indexer's tables: %s", strerror(-r));
	return *reply.text ? pt_fail(err, 1, "%s", reply.text) : 0;
}

static void *reap(void *pid)
{
	TEMP_FAILURE_RETRY(waitpid((pid_t)(intptr_t)pid, NULL, 0));
	return NULL;
}

/* A hung file system can hold even a killed process, so the wait is left to a thread of its own
 * unless the socket shows that the process is on its way out. */
void pt_indexer_clear(struct pt_indexer *indexer)
{
	void *argument = (void *)(intptr_t)indexer->pid;
	pthread_t thread;
	char byte;

	if (!indexer->pid)
		return;
	kill(indexer->pid, SIGKILL);
	if (pt_wait_readable(indexer->socket, -1, pt_now_ns() + PT_NS_PER_S) == 0 &&
	    pt_message_receive(indexer->socket, &byte, 1, NULL, 0) == -EPIPE)
		reap(argument);
	else if (pthread_create(&thread, NULL, reap, argument) == 0)
		pthread_detach(thread);
	close(indexer->socket);
	*indexer = (struct pt_indexer){ 0 };
}

static int start(struct pt_indexer *indexer, struct pt_error *err)
{
	static const char *const argv[] = { "perftap-indexer", NULL };
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pt_fail(err, pt_errno(), "cannot start the indexer: %m");
	PT_AUTO_FD ours = ends[0];
	PT_AUTO_FD theirs = ends[1];

	int r = pt_spawn(argv, &theirs, 1, &pid, err);
	if (r >= 0)
		*indexer = (struct pt_indexer){ pid, PT_MOVE_FD(ours) };
	return r;
}

int pt_indexer_run(struct pt_indexer *indexer, const struct pt_indexer_call *call,
		   struct pt_index *ret, struct pt_error *err)
{
	int r = indexer->pid ? 0 : start(indexer, err);

	if (r >= 0)
		r = converse(call, indexer->socket, ret, err);
	if (r < 0 || ++indexer->answers == MAX_ANSWERS)
		pt_indexer_clear(indexer);
	return r;
}
