/* Programs whose code never stands still. Both run for ever.
 * restless jit: writes function after function, compiled_N, round an arena, and lists each in its
 * map.
 * restless COUNT OFFSET: keeps that many mappings of its own file, runs count_down, which is at
 * that offset, in each in turn, and maps one anew after each. A line says when all are there. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION_BYTES 64
#define ARENA_FUNCTIONS 65536
#define ROUNDS 200000

/* It uses no address, so it runs wherever it is copied or mapped. */
void count_down(long rounds);
void count_down(long rounds)
{
	while (rounds--)
		__asm__ volatile("");
}

static char *map(void *at, size_t size, int protection, int flags, int fd)
{
	char *start = mmap(at, size, protection, MAP_PRIVATE | flags, fd, 0);

	if (start == MAP_FAILED)
		err(1, "mmap");
	return start;
}

static void compile(void)
{
	char *arena = map(NULL, (size_t)ARENA_FUNCTIONS * FUNCTION_BYTES,
			  PROT_READ | PROT_WRITE | PROT_EXEC, MAP_ANONYMOUS, -1);
	void (*volatile pattern)(long) = count_down;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	int list = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	if (list < 0)
		err(1, "%s", path);

	for (unsigned long n = 0;; n++) {
		char *function = arena + n % ARENA_FUNCTIONS * FUNCTION_BYTES;

		memcpy(function, (void *)pattern, FUNCTION_BYTES);
		__builtin___clear_cache(function, function + FUNCTION_BYTES);
		dprintf(list, "%lx %x compiled_%lu\n", (unsigned long)function, FUNCTION_BYTES, n);
		((void (*)(long))function)(ROUNDS);
	}
}

static void remap(size_t count, size_t offset)
{
	size_t page = getpagesize(), size = (offset / page + 1) * page;
	char *area = map(NULL, count * size, PROT_NONE, MAP_ANONYMOUS, -1);
	int self = open("/proc/self/exe", O_RDONLY);

	for (size_t n = 0;; n++) {
		map(area + n % count * size, size, PROT_READ | PROT_EXEC, MAP_FIXED, self);
		if (n == count && write(STDOUT_FILENO, "\n", 1) != 1)
			err(1, "write");
		if (n >= count)
			((void (*)(long))(area + (n + count / 2) % count * size + offset))(ROUNDS);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "jit"))
		compile();
	if (argc == 3)
		remap(strtoul(argv[1], NULL, 0), strtoul(argv[2], NULL, 0));
	errx(2, "usage: restless jit | restless COUNT OFFSET");
}
