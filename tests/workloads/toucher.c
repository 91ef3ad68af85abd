/* toucher FIRST SECOND [NAME]: takes exactly that many page faults in the functions first and
 * second, under that thread name. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static long page_size;

#define TOUCH(name)                                                             \
	__attribute__((noinline)) void name(volatile char *memory, long pages); \
	void name(volatile char *memory, long pages)                            \
	{                                                                       \
		for (long i = 0; i < pages; i++)                                \
			memory[i * page_size] = __LINE__;                       \
	}

TOUCH(first)
TOUCH(second)

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (argc > 3)
		prctl(PR_SET_NAME, argv[3]);
	page_size = sysconf(_SC_PAGESIZE);

	long pages[] = { strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10) };
	size_t size = (pages[0] + pages[1]) * page_size;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, size, MADV_NOHUGEPAGE);
	first(memory, pages[0]);
	second(memory + pages[0] * page_size, pages[1]);
	return 0;
}
