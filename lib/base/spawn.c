#include "base/spawn.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

static int locate(const char *name, char path[PATH_MAX], struct pt_error *err)
{
	static const char *const folders[] = { ".", PT_LIBEXEC_FROM_BIN };
	char self[PATH_MAX];

	ssize_t length = readlink("/proc/self/exe", self, sizeof(self) - 1);
	if (length < 0)
		return pt_fail(err, pt_errno(), "cannot read /proc/self/exe: %m; mount /proc");
	self[length] = '\0';
	self[pt_base_name(self) - self] = '\0';

	for (size_t i = 0; i < PT_COUNT(folders); i++)
		if (snprintf(path, PATH_MAX, "%s%s/%s", self, folders[i], name) < PATH_MAX &&
		    access(path, X_OK) == 0)
			return 0;
	return pt_fail(err, -ENOENT, "cannot find %s in %s or %s%s; reinstall perftap", name, self,
		       self, PT_LIBEXEC_FROM_BIN);
}

/* Returns 0 or an error number, as the posix_spawn functions do. */
static int arrange_fds(posix_spawn_file_actions_t *actions, const int *fds, int n_fds)
{
	int end = PT_SPAWN_FIRST_FD + n_fds, spare = end, r = 0;

	/* By way of numbers above them all, as one's place may be another's present number. */
	for (int i = 0; i < n_fds; i++)
		spare = fds[i] >= spare ? fds[i] + 1 : spare;
	for (int i = 0; !r && i < n_fds; i++)
		r = posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
	for (int i = 0; !r && i < n_fds; i++)
		r = posix_spawn_file_actions_adddup2(actions, spare + i, PT_SPAWN_FIRST_FD + i);
	for (int fd = STDIN_FILENO; !r && fd <= STDOUT_FILENO; fd++)
		r = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
	return r ? r : posix_spawn_file_actions_addclosefrom_np(actions, end);
}

int pt_spawn(const char *const *argv, const int *fds, size_t n_fds, pid_t *ret,
	     struct pt_error *err)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	char path[PATH_MAX];
	sigset_t none;

	int r = locate(argv[0], path, err);
	if (r < 0)
		return r;

	sigemptyset(&none);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigmask(&attr, &none);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	r = arrange_fds(&actions, fds, (int)n_fds);
	if (!r)
		r = posix_spawn(ret, path, &actions, &attr, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attr);
	return r ? pt_fail(err, -r, "cannot run %s: %s", path, strerror(r)) : 0;
}
