#include "base/vec.h"

#include <sys/mman.h>
#include <unistd.h>

#define HUGE_FROM_BYTES (8 * PT_MIB)

void pt_advise_huge(void *block, size_t size)
{
	if (size < HUGE_FROM_BYTES)
		return;

	/* From the page's start, or the mapping would be split and realloc could not move it. */
	size_t slack = (uintptr_t)block % getpagesize();
	madvise((char *)block - slack, slack + size, MADV_HUGEPAGE);
}

int pt_vec_grow(void *items_ptr, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t next = pt_max(wanted, *capacity + *capacity / 2 + 4);
	void *items;

	memcpy(&items, items_ptr, sizeof(items));
	items = reallocarray(items, next, item_size);
	if (!items)
		return -ENOMEM;
	pt_advise_huge(items, next * item_size);
	memcpy(items_ptr, &items, sizeof(items));
	*capacity = next;
	return 0;
}
