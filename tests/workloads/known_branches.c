/* Loops for ever over code whose branches are known. Prints "ready" first.
 *
 *   known_branches skewed        a conditional that goes one way nine times in ten
 *   known_branches vector        a counted AVX2 loop
 *   known_branches read PATH     reads a private mapping of PATH on every turn
 *   known_branches deaf          as skewed, with handlers for SIGURG and SIGWINCH
 *   known_branches showered      as skewed, while another thread sends SIGWINCH
 *   known_branches family        later threads and a child, each with a name of its own */
#include <fcntl.h>
#include <immintrin.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile unsigned sink;
static volatile int forever = 1;
static float samples[4096];

KEPT static void often(void)
{
	sink++;
}

KEPT static void seldom(void)
{
	sink--;
}

KEPT static void skewed(void)
{
	for (uint64_t state = 1; forever;) {
		state = state * 6364136223846793005 + 1442695040888963407;
		if ((state >> 33) % 10)
			often();
		else
			seldom();
	}
}

KEPT __attribute__((target("avx2,fma"))) static void vector(void)
{
	const __m256i order = _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7);

	while (forever)
		for (float *at = samples; at < samples + 4096; at += 8)
			_mm256_storeu_ps(at,
					 _mm256_fmadd_ps(_mm256_i32gather_ps(at, order, 4),
							 _mm256_set1_ps(0.5F), _mm256_set1_ps(1)));
}

KEPT static void read_mapping(const volatile char *mapping)
{
	while (forever)
		sink += *mapping;
}

static void *named(void *name)
{
	sigset_t all;

	sigfillset(&all);
	if (strcmp(name, "masked") == 0)
		pthread_sigmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, name);
	skewed();
	return NULL;
}

static void family(void)
{
	pthread_t thread;

	getchar();
	if (fork() == 0)
		named((char *)"child");
	pthread_create(&thread, NULL, named, (char *)"thread");
	pthread_create(&thread, NULL, named, (char *)"masked");
	pause();
}

static void *shower(void *unused)
{
	while (kill(getpid(), SIGWINCH) == 0)
		usleep(100);
	return NULL;
}

static void on_signal(int number)
{
	_exit(number);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "skewed";

	if (strcmp(mode, "deaf") == 0) {
		signal(SIGURG, on_signal);
		signal(SIGWINCH, on_signal);
	}
	if (strcmp(mode, "showered") == 0)
		pthread_create(&(pthread_t){ 0 }, NULL, shower, NULL);
	puts("ready");
	fflush(stdout);
	if (strcmp(mode, "vector") == 0)
		vector();
	else if (strcmp(mode, "read") == 0)
		read_mapping(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[2], O_RDONLY), 0));
	else if (strcmp(mode, "family") == 0)
		family();
	else
		skewed();
	return 0;
}
