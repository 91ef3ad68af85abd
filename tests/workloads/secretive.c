/* secretive MARKER: keeps the marker's first 8 bytes all over its stack, also where unwinders look
 * for return addresses. It runs for ever: in itself, the C library, the vdso, the kernel, and
 * anonymous memory that no map describes. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define WORDS 64

static uint64_t marker;
static void (*copy)(long);

__attribute__((noinline)) static void count_down(long rounds)
{
	while (rounds--)
		__asm__ volatile("");
}

/* Its own frame record says that the marker called it. */
__attribute__((noinline)) static void disguised(void)
{
	volatile uint64_t *record = __builtin_frame_address(0);
	uint64_t caller = record[1];

	record[1] = marker;
	count_down(20000);
	record[1] = caller;
}

__attribute__((noinline)) static void keep_secret(void)
{
	volatile uint64_t words[WORDS];

	for (int i = 0; i < WORDS; i++)
		words[i] = marker;
	disguised();
	copy(20000);
	for (int i = 0; i < 100; i++) {
		clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
		words[0] = getppid();
	}
}

int main(int argc, char **argv)
{
	void (*volatile pattern)(long) = count_down;
	char *code = mmap(NULL, 64, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (argc != 2 || strlen(argv[1]) < sizeof(marker) || code == MAP_FAILED)
		return 2;
	memcpy(&marker, argv[1], sizeof(marker));
	copy = memcpy(code, (void *)pattern, 64);
	__builtin___clear_cache(code, code + 64);
	for (;;)
		keep_secret();
}
