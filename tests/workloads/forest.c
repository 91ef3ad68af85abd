/* forest [LEVELS]: runs for ever in 2^LEVELS distinct stacks (4,096), of 2 * LEVELS frames. */
#include <stdint.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))

static volatile uint64_t sink;

static void descend(uint64_t route, int levels);

KEPT static void left(uint64_t route, int levels)
{
	descend(route, levels);
	sink += 1;
}

KEPT static void right(uint64_t route, int levels)
{
	descend(route, levels);
	sink += 2;
}

KEPT static void descend(uint64_t route, int levels)
{
	if (!levels) {
		for (int i = 0; i < 2000; i++)
			sink++;
	} else if (route >> 63) {
		left(route << 1, levels - 1);
	} else {
		right(route << 1, levels - 1);
	}
	sink++;
}

int main(int argc, char **argv)
{
	int levels = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 12;

	for (uint64_t route = 1;; route = route * 6364136223846793005 + 1442695040888963407)
		descend(route, levels);
}
