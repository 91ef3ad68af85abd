#include "softlbr/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "event/open.h"
#include "softlbr/stop.h"

#define MAX_CGROUP_DEPTH 16

int pt_target_open_process(struct pt_target *target, uint32_t pid, struct pt_error *err)
{
	int r = pt_stop_check(pid, err);
	if (r < 0)
		return r;

	target->pid = pid;
	target->news = (struct pollfd){ .fd = syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };
	if (target->news.fd < 0)
		return pt_fail(err, pt_errno(), "cannot follow process %u: %m", pid);
	return 0;
}

static bool has_suffix(const char *text, const char *suffix)
{
	const char *dot = strrchr(text, '.');
	return dot && pt_streq(dot, suffix);
}

/* Takes over `folder`. It descends only into slices: below a service or scope, names belong to a
 * container or to a user's own manager. */
static int find_unit(int folder, const char *unit, int depth)
{
	DIR *dir = fdopendir(folder);
	int found = openat(folder, unit, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (struct dirent *entry; found < 0 && dir && depth && (entry = readdir(dir));)
		if (has_suffix(entry->d_name, ".slice"))
			found = find_unit(openat(folder, entry->d_name, O_RDONLY | O_CLOEXEC), unit,
					  depth - 1);
	if (dir)
		closedir(dir);
	else
		pt_close(&folder);
	return found;
}

int pt_target_open_unit(struct pt_target *target, const char *name, struct pt_error *err)
{
	PT_SCOPED(pt_buf) unit = {};
	int status;
	bool complete = has_suffix(name, ".service") || has_suffix(name, ".scope") ||
			has_suffix(name, ".slice");

	pt_buf_printf(&unit, "%s%s", name, complete ? "" : ".service");
	target->cgroup = find_unit(open(pt_cgroup_root(), O_RDONLY | O_CLOEXEC), pt_buf_text(&unit),
				   MAX_CGROUP_DEPTH);
	target->news = (struct pollfd){
		.fd = openat(target->cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC),
		.events = POLLPRI,
	};
	if (target->news.fd < 0 || pt_target_has_ended(target, &status))
		return pt_fail(err, -ESRCH, "the unit %s is not running", pt_buf_text(&unit));
	return 0;
}

static _Noreturn void run_command(int gate, char *const *argv, bool stdout_is_taken)
{
	char go;

	if (stdout_is_taken)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (read(gate, &go, 1) == 1) {
		execvp(argv[0], argv);
		send(gate, &(int){ errno }, sizeof(int), MSG_NOSIGNAL);
	}
	_exit(127);
}

int pt_target_open_command(struct pt_target *target, char *const *argv, bool stdout_is_taken,
			   struct pt_error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return pt_fail(err, pt_errno(), "cannot start %s: %m", argv[0]);

	PT_AUTO_FD theirs = pair[1];
	target->gate = pair[0];
	target->command = argv[0];

	pid_t pid = fork();
	if (pid < 0)
		return pt_fail(err, pt_errno(), "cannot start %s: %m", argv[0]);
	if (pid == 0) {
		pt_close(&target->gate);
		run_command(theirs, argv, stdout_is_taken);
	}
	return pt_target_open_process(target, pid, err);
}

void pt_target_clear(struct pt_target *target)
{
	pt_close(&target->cgroup);
	pt_close(&target->news.fd);
	pt_close(&target->gate);
}

int pt_target_watch(const struct pt_target *target, struct pt_watch *watch, struct pt_error *err)
{
	return target->pid ? pt_watch_add_process(watch, target->pid, target->command, err)
			   : pt_watch_add_cgroup(watch, target->cgroup, err);
}

int pt_target_start(struct pt_target *target, struct pt_error *err)
{
	PT_AUTO_FD gate = PT_MOVE_FD(target->gate);
	int code;

	if (gate >= 0 && send(gate, "", 1, MSG_NOSIGNAL) == 1 &&
	    read(gate, &code, sizeof(code)) == sizeof(code))
		return pt_fail(err, -ENOEXEC, "cannot run %s: %s", target->command, strerror(code));
	return 0;
}

bool pt_target_has_ended(const struct pt_target *target, int *ret_status)
{
	char events[128] = "";
	int status;

	*ret_status = 0;
	if (!target->pid)
		return pread(target->news.fd, events, sizeof(events) - 1, 0) < 0 ||
		       !strstr(events, "populated 1");
	if (target->command && waitpid(target->pid, &status, 0) > 0)
		*ret_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return true;
}
