#include "base/pool.h"

#include <xxhash.h>

static bool holds(const struct pt_pool_entry *entry, const void *data, size_t size)
{
	return entry->size == size && memcmp(entry->data, data, size) == 0;
}

uint32_t pt_pool_find(const struct pt_pool *pool, const void *data, size_t size)
{
	for (uint64_t hash = XXH3_64bits_withSeed(data, size, pt_hash_seed);; hash++) {
		const struct pt_pool_entry *entry = pt_table_get(&pool->entries, &hash);

		if (!entry || holds(entry, data, size))
			return entry ? entry - pool->entries.items + 1 : 0;
	}
}

int pt_pool_add(struct pt_pool *pool, const void *data, size_t size, uint32_t *ret)
{
	struct pt_pool_entry *entry;

	for (uint64_t hash = XXH3_64bits_withSeed(data, size, pt_hash_seed);; hash++) {
		entry = pt_table_put(&pool->entries, &hash);
		if (!entry)
			return -ENOMEM;
		if (!entry->data || holds(entry, data, size))
			break;
	}
	if (!entry->data) {
		entry->size = size;
		entry->data = pt_arena_copy(&pool->arena, data, size);
		if (!entry->data) {
			pt_table_remove(&pool->entries, entry);
			return -ENOMEM;
		}
	}
	*ret = entry - pool->entries.items + 1;
	return 0;
}

int pt_pool_add_text(struct pt_pool *pool, const char *text, uint32_t *ret)
{
	*ret = 0;
	return text ? pt_pool_add(pool, text, strlen(text), ret) : 0;
}

size_t pt_pool_bytes(const struct pt_pool *pool)
{
	return pt_table_bytes(&pool->entries) + pool->arena.bytes;
}

void pt_pool_clear(struct pt_pool *pool)
{
	pt_table_clear(&pool->entries);
	pt_arena_clear(&pool->arena);
}
