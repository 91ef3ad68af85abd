/* Loops for ever over code whose branches are known. Prints "ready" first.
 *
 *   known_branches skewed        a conditional that goes one way nine times in ten
 *   known_branches vector        a counted AVX2 loop
 *   known_branches calling       slow divisions between system calls
 *   known_branches read PATH     reads a private mapping of PATH on every turn
 *   known_branches deaf          as skewed, with handlers for SIGURG and SIGWINCH
 *   known_branches showered      as skewed, while another thread sends SIGWINCH
 *   known_branches family        later threads and a child, each with a name of its own
 *   known_branches turns CALLS   two threads in turn, the first with thrice the work */
#include <fcntl.h>
#include <immintrin.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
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

KEPT static void divide(void)
{
	for (int i = 0; i < 200; i++)
		sink = UINT32_MAX / (sink | 1);
}

KEPT static void calling(void)
{
	while (forever) {
		divide();
		getppid();
	}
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

static sem_t may_go[2];
static long calls_a_turn;

static void *take_turns(void *second)
{
	for (int self = !!second; forever; sem_post(&may_go[!self])) {
		sem_wait(&may_go[self]);
		for (long left = self ? calls_a_turn : 3 * calls_a_turn; left; left--)
			often();
	}
	return NULL;
}

static void turns(long calls)
{
	calls_a_turn = calls;
	sem_init(&may_go[0], 0, 1);
	sem_init(&may_go[1], 0, 0);
	pthread_create(&(pthread_t){ 0 }, NULL, take_turns, may_go);
	take_turns(NULL);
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
	else if (strcmp(mode, "calling") == 0)
		calling();
	else if (strcmp(mode, "read") == 0)
		read_mapping(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[2], O_RDONLY), 0));
	else if (strcmp(mode, "family") == 0)
		family();
	else if (strcmp(mode, "turns") == 0)
		turns(strtol(argv[2], NULL, 10));
	else
		skewed();
	return 0;
}
