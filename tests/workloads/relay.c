/* relay [COMMAND...]: works for a moment in a function named by -DWORK, and then in a thread named
 * "helper"; then becomes COMMAND. With $PID set, all that happens in a child with that pid. */
#include <errno.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void WORK(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		for (int i = 0; i < 100000; i++)
			sink++;
}

static void *helper(void *unused)
{
	pthread_setname_np(pthread_self(), "helper");
	WORK();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (getenv("PID")) {
		pid_t pid = (pid_t)strtol(getenv("PID"), NULL, 10);
		struct clone_args args = { .exit_signal = SIGCHLD,
					   .set_tid = (size_t)&pid,
					   .set_tid_size = 1 };
		long child = syscall(SYS_clone3, &args, sizeof(args));

		if (child)
			return child < 0 ? errno : wait(NULL) < 0;
	}
	WORK();
	if (pthread_create(&thread, NULL, helper, NULL) || pthread_join(thread, NULL))
		return 1;
	return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
