/* Both ends of the file service's protocol. A request brings a socket for its answer, so requests
 * are independent and a late answer harms nobody. The answer is the facts, then the descriptor. */
#include "opener/files.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "opener/find.h"
#include "opener/roots.h"
#include "opener/visits.h"

#define PATIENCE_NS (10 * PT_NS_PER_S)
#define MAX_IN_FLIGHT 128 /* Nearly all of them stuck on a file system. */
#define STACK_BYTES (512 * PT_KIB)

struct errand {
	struct pt_file_request request;
	int answer;
};

static atomic_uint in_flight;

int pt_wait_readable(int fd, int cancel_fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = { { fd, POLLIN }, { cancel_fd, POLLIN } };

	for (uint64_t now; (now = pt_now_ns()) < deadline_ns;)
		if (poll(fds, PT_COUNT(fds), (int)((deadline_ns - now) / PT_NS_PER_MS + 1)) > 0)
			return fds[1].revents ? -ECANCELED : 0;
	return -ETIMEDOUT;
}

int pt_parcel_wrap(int fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pt_errno();
	PT_AUTO_FD parcel = ends[0];
	PT_AUTO_FD flap = ends[1];

	int r = pt_message_send(flap, "", 1, &fd, 1);
	return r < 0 ? r : PT_MOVE_FD(parcel);
}

int pt_parcel_unwrap(int parcel)
{
	char byte;
	int fd;

	ssize_t got = pt_message_receive(parcel, &byte, 1, &fd, 1);
	if (got < 0)
		return (int)got;
	return fd < 0 ? -EBADMSG : fd;
}

int pt_file_adopt(int fd, const struct pt_file_claim *claim, struct pt_file *ret)
{
	PT_AUTO_FD file = fd;

	int r = fd < 0 ? fd : pt_find_check(file, claim, &ret->facts);
	if (r >= 0)
		r = ret->parcel = pt_parcel_wrap(file);
	return r < 0 ? r : 0;
}

static void answer(const struct pt_file_request *request, int socket)
{
	struct pt_file_facts facts = { 0 };
	PT_AUTO_FD fd = pt_find_file(request, &facts);

	facts.error = fd < 0 ? fd : 0;
	if (pt_message_send(socket, &facts, sizeof(facts), NULL, 0) == 0 && fd >= 0)
		pt_message_send(socket, "", 1, &fd, 1);
}

static void finish(struct errand *errand)
{
	pt_close(&errand->answer);
	free(errand);
	in_flight--;
}

static void *run_errand(void *data)
{
	struct errand *errand = data;

	pt_visit_begin();
	answer(&errand->request, errand->answer);
	pt_visit_end();
	finish(errand);
	return NULL;
}

/* A request that cannot be served loses its socket, which tells the client. */
static int take_request(int socket, const pthread_attr_t *attr)
{
	struct errand *errand = malloc(sizeof(*errand));
	pthread_t thread;

	if (!errand)
		return -ENOMEM;

	struct pt_file_request *request = &errand->request;
	bool room = in_flight++ < MAX_IN_FLIGHT;
	ssize_t got = pt_message_receive(socket, request, sizeof(*request), &errand->answer, 1);

	request->link[sizeof(request->link) - 1] = '\0';
	request->path[sizeof(request->path) - 1] = '\0';
	if (!room || got != sizeof(*request) || errand->answer < 0 ||
	    pthread_create(&thread, attr, run_errand, errand) != 0)
		finish(errand);
	return got < 0 ? (int)got : 0;
}

int pt_files_serve(int socket)
{
	pthread_attr_t attr;
	int r = 0;

	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	while (r == 0 || r == -ENOMEM || r == -EMSGSIZE) {
		if (pt_wait_readable(socket, -1, pt_now_ns() + PT_ROOTS_KEEP_NS) == 0)
			r = take_request(socket, &attr);
		pt_roots_expire();
	}
	pthread_attr_destroy(&attr);
	return r == -EPIPE ? 0 : r;
}

int pt_files_open(int socket, const struct pt_file_request *request, int cancel_fd,
		  struct pt_file *ret)
{
	int ends[2], r = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pt_errno();
	PT_AUTO_FD parcel = ends[0];

	if (socket < 0)
		answer(request, ends[1]);
	else
		r = pt_message_send(socket, request, sizeof(*request), &ends[1], 1);
	pt_close(&ends[1]);
	if (r >= 0)
		r = pt_wait_readable(parcel, cancel_fd, pt_now_ns() + PATIENCE_NS);
	if (r < 0)
		return r;

	ssize_t got = pt_message_receive(parcel, &ret->facts, sizeof(ret->facts), NULL, 0);
	if (got != sizeof(ret->facts))
		return -EBUSY;
	if (ret->facts.error < 0)
		return ret->facts.error;
	ret->parcel = PT_MOVE_FD(parcel);
	return 0;
}
