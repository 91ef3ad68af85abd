/* A small stack machine, with the branches that compilers care about: a jump table, calls through
 * pointers and into libc, recursion, inlining and cold paths. It runs as many rounds as the
 * argument says, or for ever. Prints "ready" first, and a checksum last. */
#include <stdio.h>
#include <stdlib.h>

#ifndef SEED
#define SEED 1
#endif

static unsigned state = SEED;

static unsigned draw(unsigned limit)
{
	state = state * 1103515245 + 12345;
	return (state >> 16) % limit;
}

__attribute__((noinline)) static unsigned divisor(unsigned a, unsigned b)
{
	return b ? divisor(b, a % b) : a;
}

__attribute__((noinline)) static unsigned fibonacci(unsigned n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static int ascending(const void *a, const void *b)
{
	unsigned x = *(const unsigned *)a, y = *(const unsigned *)b;
	return (x > y) - (x < y);
}

__attribute__((noinline)) static void execute(unsigned operation, unsigned *stack)
{
	switch (operation) {
	case 0:
		stack[0] += stack[1];
		break;
	case 1:
		stack[1] ^= stack[2] << 3;
		break;
	case 2:
		stack[2] += divisor(stack[0] % 50, stack[1] % 50);
		break;
	case 3:
		stack[0] *= fibonacci(draw(5)) | 1;
		break;
	case 4:
		if (draw(4) == 0)
			qsort(stack, 3, sizeof(*stack), ascending);
		break;
	default:
		for (unsigned i = 0; i < operation; i++)
			stack[i % 3] += draw(100);
	}
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
	unsigned stack[3] = { 1, 2, 3 };

	puts("ready");
	fflush(stdout);
	while (rounds--)
		execute(draw(7), stack);
	printf("%x\n", stack[0] ^ stack[1] ^ stack[2]);
	return 0;
}
