/* Takes page faults in the PLT entry of labs, where a timer hardly ever lands. */
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096

extern char __ehdr_start[];
static volatile long sink;

/* It has a page to itself, and linkers put the PLT before it or right after. */
__attribute__((noinline, aligned(PAGE))) static void fault(void)
{
	char *own = (char *)fault;

	for (int i = 0; i < 20; i++) {
		madvise(__ehdr_start, own - __ehdr_start, MADV_DONTNEED);
		sink = labs(sink);
		madvise(own + PAGE, PAGE, MADV_DONTNEED);
		sink = labs(sink);
	}
	__asm__ volatile(".p2align 12");
}

int main(void)
{
	fault();
	return 0;
}
