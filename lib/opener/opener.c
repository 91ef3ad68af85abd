#include "opener/opener.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "opener/protocol.h"

#define EXIT_PATIENCE_MS 2000

struct pt_opener {
	pid_t pid; /* 0 once it has been reaped. */
	int status;
	pid_t target;
	int sockets[PT_OPENER_SOCKETS];
	struct pt_config *config, *draft;
	pt_opener_waiter *wait;
	void *context;
};

/* One that is stuck in a file system cannot be waited for. */
static void reap(struct pt_opener *opener)
{
	for (int waited_ms = 0; opener->pid && waited_ms < EXIT_PATIENCE_MS; waited_ms++) {
		if (waitpid(opener->pid, &opener->status, WNOHANG))
			opener->pid = 0;
		else
			poll(NULL, 0, 1);
	}
}

static int fail_to_reach(struct pt_opener *opener, int code, struct pt_error *err)
{
	if (code == -EMSGSIZE) /* The kernel drops a descriptor for which there is no number. */
		return pt_fail(err, -EMFILE,
			       "too many open files; raise LimitNOFILE= or ulimit -n");
	if (code != -EPIPE && code != -ECONNRESET)
		return pt_fail(err, code, "cannot talk to " PT_OPENER_PROGRAM ": %s",
			       strerror(-code));

	reap(opener);
	if (WIFSIGNALED(opener->status))
		return pt_fail(err, -EPIPE,
			       PT_OPENER_PROGRAM " was killed by signal %d (%s), and sampling "
						 "cannot go on without it; start perftap again",
			       WTERMSIG(opener->status), strsignal(WTERMSIG(opener->status)));
	return pt_fail(err, -EPIPE,
		       PT_OPENER_PROGRAM
		       " exited with status %d, and sampling cannot go on without "
		       "it; start perftap again",
		       WEXITSTATUS(opener->status));
}

static int ask(struct pt_opener *opener, enum pt_opener_socket socket,
	       struct pt_opener_request request, struct pt_error *err)
{
	int r = pt_message_send(opener->sockets[socket], &request, sizeof(request), NULL, 0);
	return r < 0 ? fail_to_reach(opener, r, err) : 0;
}

static int take(struct pt_opener *opener, enum pt_opener_socket socket, struct pt_opened *ret,
		struct pt_error *err)
{
	struct pt_opener_reply reply;

	ssize_t size =
		pt_message_receive(opener->sockets[socket], &reply, sizeof(reply), &ret->fd, 1);
	if (size < 0)
		return fail_to_reach(opener, (int)size, err);
	if (size != sizeof(reply)) {
		pt_close(&ret->fd);
		return pt_fail(err, -EPROTO,
			       PT_OPENER_PROGRAM " is of another version; reinstall perftap");
	}
	ret->event = reply.event;
	return reply.result < 0 ? pt_fail(err, reply.result, "%s", reply.error.message)
				: reply.result;
}

static int call(struct pt_opener *opener, struct pt_opener_request request, struct pt_opened *ret,
		struct pt_error *err)
{
	*ret = (struct pt_opened){ .fd = -1 };
	int r = ask(opener, PT_OPENER_EVENTS, request, err);
	if (r < 0)
		return r;
	if (opener->wait)
		opener->wait(opener->context, opener->sockets[PT_OPENER_EVENTS]);
	return take(opener, PT_OPENER_EVENTS, ret, err);
}

void pt_opener_set_waiter(struct pt_opener *opener, pt_opener_waiter *wait, void *context)
{
	opener->wait = wait;
	opener->context = context;
}

int pt_opener_draft(struct pt_opener *opener, const struct pt_config **ret, struct pt_error *err)
{
	/* Untouched, the unused specs cost no memory. */
	PT_AUTO_FREE struct pt_config *draft = calloc(1, sizeof(*draft));
	struct pt_opened answer;

	if (!draft)
		return pt_fail_memory(err);
	int r = call(opener, (struct pt_opener_request){ .verb = PT_OPENER_LOAD }, &answer, err);
	if (r < 0)
		return r;

	PT_AUTO_FD fd = answer.fd;
	ssize_t size = pread(fd, draft, sizeof(*draft), 0);
	if (size < 0 || (size_t)size != pt_config_bytes(draft->n_events)) {
		pt_opener_settle(opener, false);
		return pt_fail(err, -EPROTO,
			       PT_OPENER_PROGRAM " is of another version; reinstall perftap");
	}
	free(opener->draft);
	*ret = opener->draft = PT_MOVE(draft);
	return 0;
}

void pt_opener_settle(struct pt_opener *opener, bool keep)
{
	struct pt_opener_request request = { .verb = keep ? PT_OPENER_COMMIT : PT_OPENER_ABORT };
	struct pt_opened answer;

	/* Only its death can fail this, and the next request reports that. */
	call(opener, request, &answer, NULL);
	if (keep) {
		free(opener->config);
		opener->config = PT_MOVE(opener->draft);
	}
	free(PT_MOVE(opener->draft));
}

static int spawn(struct pt_opener *opener, const struct pt_config_origin *origin, const int *fds,
		 struct pt_error *err)
{
	PT_AUTO_FREE const char **argv = calloc(2 * origin->n_specs + 12, sizeof(*argv));
	const char *const texts[][2] = { { "--config", origin->path },
					 { "--window", origin->window },
					 { "--memory", origin->memory } };
	char target[32];
	size_t n = 0;

	if (!argv)
		return pt_fail_memory(err);
	argv[n++] = PT_OPENER_PROGRAM;
	snprintf(target, sizeof(target), "--pid=%d", opener->target);
	if (opener->target != -1)
		argv[n++] = target;
	if (origin->purpose == PT_PURPOSE_CLOSE_LOOK)
		argv[n++] = "--close-look";
	for (size_t i = 0; i < PT_COUNT(texts); i++) {
		if (texts[i][1]) {
			argv[n++] = texts[i][0];
			argv[n++] = texts[i][1];
		}
	}
	for (size_t i = 0; i < origin->n_specs; i++) {
		argv[n++] = "--event";
		argv[n++] = origin->specs[i];
	}
	return pt_spawn(argv, fds, PT_OPENER_SOCKETS, &opener->pid, err);
}

/* The opener would find a descriptor of its own there: for standard input, an empty file. */
static bool names_a_descriptor(const char *path)
{
	return pt_streq(path, "/dev/stdin") || pt_skip_prefix(path, "/dev/fd/") ||
	       pt_skip_prefix(path, "/proc/self/fd/");
}

int pt_opener_new(const struct pt_config_origin *origin, pid_t pid, struct pt_opener **ret,
		  struct pt_error *err)
{
	if (origin->path && names_a_descriptor(origin->path))
		return pt_fail(err, -EINVAL,
			       "cannot read %s: a config is read anew at each reload; save it as a "
			       "file",
			       origin->path);

	PT_AUTO(pt_opener) opener = calloc(1, sizeof(*opener));
	const struct pt_config *config;
	int theirs[PT_OPENER_SOCKETS], r = 0;

	if (!opener)
		return pt_fail_memory(err);
	opener->target = pid;
	for (size_t i = 0; i < PT_OPENER_SOCKETS; i++) {
		int pair[2] = { -1, -1 };

		if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
			r = pt_fail(err, pt_errno(), "cannot make a socket pair: %m");
		opener->sockets[i] = pair[0];
		theirs[i] = pair[1];
	}
	if (r == 0)
		r = spawn(opener, origin, theirs, err);
	for (size_t i = 0; i < PT_OPENER_SOCKETS; i++)
		pt_close(&theirs[i]);
	if (r == 0)
		r = pt_opener_draft(opener, &config, err);
	if (r < 0)
		return r;
	pt_opener_settle(opener, true);
	*ret = PT_MOVE(opener);
	return 0;
}

void pt_opener_free(struct pt_opener *opener)
{
	if (!opener)
		return;
	for (size_t i = 0; i < PT_OPENER_SOCKETS; i++) {
		if (opener->sockets[i] >= 0)
			shutdown(opener->sockets[i], SHUT_RDWR); /* A child may hold a copy. */
		pt_close(&opener->sockets[i]);
	}
	reap(opener);
	if (opener->pid)
		kill(opener->pid, SIGKILL);
	free(opener->config);
	free(opener->draft);
	free(opener);
}

const struct pt_config *pt_opener_config(const struct pt_opener *opener)
{
	return opener->config;
}

pid_t pt_opener_target(const struct pt_opener *opener)
{
	return opener->target;
}

int pt_opener_files_socket(const struct pt_opener *opener)
{
	return opener->sockets[PT_OPENER_FILES];
}

bool pt_opener_is_outdated(struct pt_opener *opener, size_t index)
{
	struct pt_opener_request request = { PT_OPENER_IS_OUTDATED, .argument = index };
	struct pt_opened answer;

	return call(opener, request, &answer, NULL) > 0;
}

int pt_opener_open_event(struct pt_opener *opener, size_t index, unsigned cpu,
			 struct pt_opened *ret, struct pt_error *err)
{
	return call(opener, (struct pt_opener_request){ PT_OPENER_OPEN_EVENT, cpu, index }, ret,
		    err);
}

int pt_opener_open_sideband(struct pt_opener *opener, unsigned cpu, uint32_t watermark_bytes,
			    struct pt_opened *ret, struct pt_error *err)
{
	struct pt_opener_request request = { PT_OPENER_OPEN_SIDEBAND, cpu, watermark_bytes };

	return call(opener, request, ret, err);
}

int pt_opener_scan_ask(struct pt_opener *opener, bool first, struct pt_error *err)
{
	struct pt_opener_request request = { first ? PT_OPENER_SCAN_START : PT_OPENER_SCAN_MORE };

	return ask(opener, PT_OPENER_SCAN, request, err);
}

int pt_opener_scan_socket(const struct pt_opener *opener)
{
	return opener->sockets[PT_OPENER_SCAN];
}

int pt_opener_scan_take(struct pt_opener *opener, struct pt_buf *records, struct pt_error *err)
{
	struct pt_opened answer = { .fd = -1 };

	int more = take(opener, PT_OPENER_SCAN, &answer, err);
	if (more < 0)
		return more;

	PT_AUTO_FD fd = answer.fd;
	int r = pt_read_all(fd, records);
	return r < 0 ? pt_fail(err, r, "cannot read the scan of /proc: %s", strerror(-r)) : more;
}
