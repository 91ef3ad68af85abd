/* Spins in a function whose name the build chooses (-DHOT=...), mostly in code inlined from
 * square_often. Runs for the given seconds of CPU time, or for ever. */
#include <stdlib.h>
#include <time.h>

#ifndef HOT
#define HOT hot
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long square_often(unsigned long value)
{
	for (long i = 0; i < 1000000; i++)
		value = value * value + 1;
	return value;
}

__attribute__((noinline)) static void HOT(void)
{
	sink = square_often(sink);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1e9;

	while ((double)clock() / CLOCKS_PER_SEC < seconds)
		HOT();
	return 0;
}
