/* A JIT in miniature. It runs code in anonymous memory, and moves on to a new function for each
 * line of its input, which is that function's name. It never writes over its map. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION_BYTES 64
#define MAX_FUNCTIONS 64

__attribute__((noinline)) static void count_down(long rounds)
{
	while (rounds--)
		__asm__ volatile("");
}

int main(void)
{
	char *code = mmap(NULL, MAX_FUNCTIONS * FUNCTION_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*volatile pattern)(long) = count_down;
	char path[64], name[256];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	FILE *map = fopen(path, "a");
	if (code == MAP_FAILED || !map)
		err(1, "%s", path);

	for (int i = 0; i < MAX_FUNCTIONS && fgets(name, sizeof(name), stdin); i++) {
		char *function = memcpy(code + i * FUNCTION_BYTES, (void *)pattern, FUNCTION_BYTES);

		__builtin___clear_cache(function, function + FUNCTION_BYTES);
		fprintf(map, "%lx %x %s", (unsigned long)function, FUNCTION_BYTES, name);
		fflush(map);
		while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0)
			((void (*)(long))function)(1000000);
	}
	return 0;
}
