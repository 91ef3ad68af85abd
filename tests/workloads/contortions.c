/* Does once each thing that makes a stack hard to unwind. Built without a C library, it keeps to
 * those that need none. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static volatile long sink = 3;

KEEP static void leaf(volatile char *byte)
{
	*byte = 1;
}

KEEP static void large_frame(void)
{
	char bytes[4000];

	leaf(bytes + sink);
}

KEEP static void tail_call(void)
{
	large_frame();
}

/* gcc keeps this one's CFA in a scratch register, and then in memory. */
KEEP static void realigned(long size, long b, long c, long d, long e, long f, long on_stack)
{
	_Alignas(64) char aligned[64];

	leaf(aligned + on_stack);
	leaf(__builtin_alloca(size));
	tail_call();
	sink += aligned[0] & 0;
}

/* Uses the frame pointer for data where it may, and has an exit before its prologue. */
KEEP static long recurse(long depth)
{
	if (!depth)
		return 0;

	long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
	if (depth == 1)
		realigned(sink, b, c, d, e, f, 1);
	return (((((recurse(depth - 1) ^ a) * b) ^ c) * d) ^ e) * f;
}

#if __STDC_HOSTED__
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static int compare(const void *a, const void *b)
{
	sink += recurse(1) & 0;
	return *(const int *)a - *(const int *)b;
}

static void on_signal(int number)
{
	struct timespec now;

	if (number == SIGUSR1)
		raise(SIGUSR2);
	else
		clock_gettime(CLOCK_REALTIME_COARSE, &now); /* In the vdso, and never retried. */
	sink = 3;
}

static void *idle(void *unused)
{
	return NULL;
}

/* Its return address lies past its end. */
KEEP _Noreturn static void finish(void)
{
	exit(0);
}

int main(void)
{
	int numbers[] = { 2, 1 };
	pthread_t thread;

	sink += recurse(3) & 0;
	qsort(numbers, 2, sizeof(*numbers), compare);
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	raise(SIGUSR1);
	pthread_create(&thread, NULL, idle, NULL);
	finish();
}
#else
long run(void);

long run(void)
{
	return recurse(3) + sink;
}

__asm__(".globl _start; _start: .cfi_startproc; .cfi_undefined x30; bl run; brk #0; .cfi_endproc");
#endif
