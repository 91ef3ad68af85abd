#include "cli/child.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void run(int gate, char **argv, bool keep_stdout)
{
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(1);
	if (keep_stdout || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
		execvp(argv[0], argv);

	int code = errno;
	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(1);
}

int pt_child_fork(struct pt_child *child, char **argv, bool keep_stdout, struct pt_error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return pt_fail(err, pt_errno(), "cannot make a socket: %m");
	PT_AUTO_FD ours = ends[0];
	PT_AUTO_FD theirs = ends[1];

	/* If SIGCHLD came to us ignored, the exit status would be thrown away. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();
	if (pid < 0)
		return pt_fail(err, pt_errno(), "cannot start %s: %m", argv[0]);
	if (pid == 0) {
		signal(SIGCHLD, inherited);
		close(ours);
		run(theirs, argv, keep_stdout);
	}
	*child = (struct pt_child){ .pid = pid, .gate = PT_MOVE_FD(ours) };
	return 0;
}

int pt_child_release(struct pt_child *child, const char *name, struct pt_error *err)
{
	int code;

	send(child->gate, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(child->gate, &code, sizeof(code))) != sizeof(code))
		return 0;
	return pt_fail(err, -ECHILD, "cannot run %s: %s", name, strerror(code));
}

static bool reap(struct pt_child *child, int flags)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) != child->pid)
		return false;
	child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	child->pid = 0;
	pt_close(&child->gate);
	return true;
}

bool pt_child_reap(struct pt_child *child)
{
	return child->pid && reap(child, WNOHANG);
}

void pt_child_clear(struct pt_child *child)
{
	if (!child->pid)
		return;
	pt_close(&child->gate);
	reap(child, 0);
}
