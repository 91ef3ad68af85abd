/* To be preloaded: the wall clock is ahead by as many seconds as the file $WALL_CLOCK has bytes. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	const char *path = getenv("WALL_CLOCK");
	struct stat file;

	long r = syscall(SYS_clock_gettime, clock_id, tp);
	if (r == 0 && clock_id == CLOCK_REALTIME && path && stat(path, &file) == 0)
		tp->tv_sec += file.st_size;
	return (int)r;
}
