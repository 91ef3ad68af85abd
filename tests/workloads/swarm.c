/* swarm COUNT: starts that many processes, which exit at once.
 * swarm COUNT hold: they exit when standard input ends, after a line says that all are there. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define BATCH 100 /* On a busy machine, to wait for each would take minutes. */

static int leave(void *unused)
{
	return 0;
}

int main(int argc, char **argv)
{
	static _Alignas(16) char stacks[BATCH][4096];
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	char byte;

	for (long i = 0; i < count; i++) {
		/* Sharing its memory makes a process several times cheaper. */
		pid_t child = argc > 2 ? fork()
				       : clone(leave, stacks[i % BATCH] + sizeof(*stacks),
					       CLONE_VM | SIGCHLD, NULL);

		if (child == 0)
			_exit(read(STDIN_FILENO, &byte, 1) != 0);
		if (child < 0)
			return 1;
		while (argc == 2 && i % BATCH == BATCH - 1 && wait(NULL) > 0)
			;
	}
	if (argc > 2 && write(STDOUT_FILENO, "\n", 1) != 1)
		return 1;
	while (wait(NULL) > 0)
		;
	return 0;
}
