/* Spends 75% of its time in heavy, under left, and 25% in light, under right.
 * Runs for the given seconds of CPU time, or for ever. */
#include <stdlib.h>
#include <time.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static volatile unsigned long sink;

/* The call after the loop gives the function a frame, and a chain of multiplications runs at one
 * speed wherever the code lies. */
#define SPIN(rounds)                        \
	unsigned long value = sink;         \
	for (long i = 0; i < (rounds); i++) \
		value = value * value + 1;  \
	keep(value);                        \
	sink++

KEEP static void keep(unsigned long value)
{
	sink = value;
}

KEEP static void heavy(void)
{
	SPIN(3 * 17011);
}

KEEP static void light(void)
{
	SPIN(17011);
}

KEEP static void left(void)
{
	heavy();
	sink++;
}

KEEP static void right(void)
{
	light();
	sink++;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1e9;

	while ((double)clock() / CLOCKS_PER_SEC < seconds) {
		for (int i = 0; i < 50; i++) {
			left();
			right();
		}
	}
	return 0;
}
