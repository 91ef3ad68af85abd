/* Interned byte strings: equal bytes get equal IDs, counted from 1. ID 0 stands for NULL.
 * All zeroes is an empty pool. The bytes stay in place until the pool is cleared. */
#pragma once

#include "base/arena.h"
#include "base/table.h"

struct pt_pool_entry {
	uint64_t key; /* The hash; a later string with the same one takes the next free value. */
	const void *data;
	size_t size;
};

struct pt_pool {
	PT_TABLE(struct pt_pool_entry) entries;
	struct pt_arena arena;
};

/* Both return 0 or -ENOMEM. */
int pt_pool_add(struct pt_pool *pool, const void *data, size_t size, uint32_t *ret);
int pt_pool_add_text(struct pt_pool *pool, const char *text, uint32_t *ret);

/* The ID of bytes that are there already, or 0. */
uint32_t pt_pool_find(const struct pt_pool *pool, const void *data, size_t size);

size_t pt_pool_bytes(const struct pt_pool *pool);
void pt_pool_clear(struct pt_pool *pool);

/* Aligned to 8, with a NUL after it. */
static inline const void *pt_pool_get(const struct pt_pool *pool, uint32_t id)
{
	return id ? pool->entries.items[id - 1].data : NULL;
}
