/* For each number N on standard input, does N times each of three things that nothing else on the
 * machine does, and then prints N: it calls probed(), writes to the address given as its argument,
 * and makes the system call CALL. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef CALL
#define CALL SYS_sched_rr_get_interval
#endif

static volatile uint64_t *watched;

__attribute__((noinline)) void probed(uint64_t value);

void probed(uint64_t value)
{
	*watched = value;
}

int main(int argc, char **argv)
{
	struct timespec interval;
	char line[32];

	if (argc != 2)
		return 2;
	watched = mmap((void *)strtoul(argv[1], NULL, 0), sizeof(*watched), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (watched == MAP_FAILED)
		return 1;

	while (fgets(line, sizeof(line), stdin)) {
		for (unsigned long left = strtoul(line, NULL, 10); left; left--) {
			probed(left);
			syscall(CALL, 0, &interval);
		}
		fputs(line, stdout);
		fflush(stdout);
	}
	return 0;
}
