#include "base/vec.h"

int pt_vec_grow(void *items_ptr, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t next = pt_max(wanted, *capacity + *capacity / 2 + 4);
	void *items;

	memcpy(&items, items_ptr, sizeof(items));
	items = reallocarray(items, next, item_size);
	if (!items)
		return -ENOMEM;
	memcpy(items_ptr, &items, sizeof(items));
	*capacity = next;
	return 0;
}
