/* Calls a cheap function of the C library, and reads the clock through the vdso, for ever. */
#include <stdlib.h>
#include <time.h>

static volatile long sink;

int main(void)
{
	for (;;) {
		for (int i = 0; i < 10; i++)
			sink = labs(sink);
		sink = time(NULL);
	}
}
