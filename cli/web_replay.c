#include "cli/web_replay.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/spawn.h"

/* The daemon's descriptors, from PT_SPAWN_FIRST_FD up. */
enum {
	FD_LIFELINE,
	FD_INPUT,
	FDS,
};
#define INPUT_FD_PATH "/dev/fd/4"
_Static_assert(PT_SPAWN_FIRST_FD + FD_INPUT == 4, "INPUT_FD_PATH names FD_INPUT");

static int make_folder(struct pt_private_daemon *daemon, struct pt_error *err)
{
	/* Not $TMPDIR, which may be too long for a socket's path. */
	char folder[] = "/tmp/perftap-web-XXXXXX";

	if (!mkdtemp(folder))
		return pt_fail(err, pt_errno(), "cannot make a folder in /tmp: %m");
	daemon->folder = strdup(folder);
	if (!daemon->folder) {
		rmdir(folder);
		return pt_fail_memory(err);
	}
	if (asprintf(&daemon->socket_path, "%s/sock", folder) < 0) {
		daemon->socket_path = NULL;
		return pt_fail_memory(err);
	}
	return 0;
}

static int spawn(struct pt_private_daemon *daemon, const struct pt_keys *options, const int *fds,
		 struct pt_error *err)
{
	bool by_fd = fds[FD_INPUT] >= 0;
	char all_memory[32];

	snprintf(all_memory, sizeof(all_memory), "%ldM",
		 sysconf(_SC_PHYS_PAGES) / (long)(PT_MIB / getpagesize()));

	/* A short window, since recordings are short and the timeline can be no finer. */
	const char *const fixed[][2] = {
		{ "--replay", by_fd ? INPUT_FD_PATH : pt_keys_get(options, "input") },
		{ "--socket", daemon->socket_path },
		{ "--memory", pt_keys_get(options, "memory") ?: all_memory },
		{ "--window", "100ms" },
		{ "--config", "/dev/null" },
	};
	PT_AUTO_FREE const char **argv =
		calloc(2 * (1 + PT_COUNT(fixed) + options->list.count), sizeof(*argv));
	if (!argv)
		return pt_fail_memory(err);

	argv[0] = "perftapd";
	const char **next = mempcpy(argv + 1, fixed, sizeof(fixed));
	pt_for_each(option, &options->list) {
		if (pt_streq(option->name, "symbols")) {
			*next++ = "--symbols";
			*next++ = option->value;
		}
	}
	return pt_spawn(argv, fds, by_fd ? FDS : FD_INPUT, &daemon->pid, err);
}

int pt_private_daemon_start(struct pt_private_daemon *daemon, const struct pt_keys *options,
			    struct pt_error *err)
{
	const char *input = pt_keys_get(options, "input");
	PT_AUTO_FD input_fd = -1;
	int ends[2];

	/* These names would mean something else in another process. */
	if (pt_streq(input, "-") || pt_skip_prefix(input, "/dev/")) {
		input_fd = *input == '-' ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					 : open(input, O_RDONLY | O_CLOEXEC);
		if (input_fd < 0)
			return pt_fail(err, pt_errno(), "cannot open %s: %m", input);
	}
	if (pipe2(ends, O_CLOEXEC) < 0)
		return pt_fail(err, pt_errno(), "cannot make a pipe: %m");
	PT_AUTO_FD theirs = ends[0];
	PT_AUTO_FD ours = ends[1];

	int r = make_folder(daemon, err);
	if (r >= 0)
		r = spawn(daemon, options, (const int[FDS]){ theirs, input_fd }, err);
	if (r < 0)
		return r;
	daemon->lifeline = PT_MOVE_FD(ours);

	/* The kernel signals it once the pipe has no writer, even if we were killed. */
	if (fcntl(theirs, F_SETOWN, daemon->pid) < 0 || fcntl(theirs, F_SETSIG, SIGTERM) < 0 ||
	    fcntl(theirs, F_SETFL, O_ASYNC) < 0)
		return pt_fail(err, pt_errno(), "cannot tie perftapd to this process: %m");
	return 0;
}

static bool reap(struct pt_private_daemon *daemon, int flags)
{
	if (!daemon->pid || TEMP_FAILURE_RETRY(waitpid(daemon->pid, NULL, flags)) == 0)
		return false;
	daemon->pid = 0;
	pt_close(&daemon->lifeline);
	return true;
}

bool pt_private_daemon_reap(struct pt_private_daemon *daemon)
{
	return reap(daemon, WNOHANG);
}

void pt_private_daemon_clear(struct pt_private_daemon *daemon)
{
	if (daemon->pid)
		kill(daemon->pid, SIGTERM);
	reap(daemon, 0);
	if (daemon->socket_path)
		unlink(daemon->socket_path);
	if (daemon->folder)
		rmdir(daemon->folder);
	free(daemon->socket_path);
	free(daemon->folder);
}
