/* Takes a new random path of 48 calls for each stretch of work, so that hardly a stack repeats and
 * profiles are large. Runs for the given seconds of CPU time, or for ever. */
#include <stdlib.h>
#include <time.h>

#define STEP(name)                                                      \
	__attribute__((noinline)) static void name(int depth)           \
	{                                                               \
		if (depth)                                              \
			steps[random() % 2](depth - 1);                 \
		for (int i = 0; !depth && i < 20000; i++)               \
			sink++;                                         \
		sink += __LINE__; /* Neither a tail call nor a twin. */ \
	}

static volatile unsigned long sink;
static void (*steps[2])(int);

STEP(take_the_path_that_leads_off_to_the_left)
STEP(take_the_path_that_leads_off_to_the_right)

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1e9;

	steps[0] = take_the_path_that_leads_off_to_the_left;
	steps[1] = take_the_path_that_leads_off_to_the_right;
	while ((double)clock() / CLOCKS_PER_SEC < seconds)
		for (int i = 0; i < 100; i++)
			steps[0](48);
	return 0;
}
