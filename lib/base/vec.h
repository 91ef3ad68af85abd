/* A growable array. All zeroes is an empty one. Growth moves the items. */
#pragma once

#include "base/util.h"

#define PT_VEC(type)                    \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Makes room for `more` items beyond the count. Returns 0 or -ENOMEM. */
#define pt_vec_reserve(vec, more)                                                      \
	((vec)->capacity - (vec)->count >= (size_t)(more)                              \
		 ? 0                                                                   \
		 : pt_vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (more), \
			       sizeof(__typeof__(*(vec)->items))))

/* Appends a value. Returns 0 or -ENOMEM. */
#define pt_vec_push(vec, ...) \
	(pt_vec_reserve(vec, 1) < 0 ? -ENOMEM : ((vec)->items[(vec)->count++] = (__VA_ARGS__), 0))

#define pt_vec_bytes(vec) ((vec)->capacity * sizeof(__typeof__(*(vec)->items)))
#define pt_vec_clear(vec) (free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

/* Walks a vector or a table, which must not grow meanwhile. */
#define pt_for_each(item, list)                                \
	for (__typeof__(&*(list)->items) item = (list)->items; \
	     item && item < (list)->items + (list)->count; item++)

#define pt_vec_sort(vec, compare)                                                                \
	((vec)->count                                                                            \
		 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare) \
		 : (void)0)

/* Asks for huge pages under a large block from malloc: lookups in it are mostly TLB misses. */
void pt_advise_huge(void *block, size_t size);

int pt_vec_grow(void *items_ptr, size_t *capacity, size_t wanted, size_t item_size);
