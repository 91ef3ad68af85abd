/* A hash table of fixed-size items, kept densely and in order of insertion: an item's index can
 * serve as its ID, and a walk gives the same order on every run. All zeroes is an empty table.
 *
 * An item is a struct whose first member is `key`. Keys are compared as bytes, so they must have
 * no padding, and their size is a multiple of 4. Putting and removing move the items. */
#pragma once

#include "base/vec.h"

struct pt_table {
	void *items;
	size_t count, capacity;
	/* Index + 1 under the mask, or 0 if free. The other bits come from the hash, and spare most
	 * probes a look at the item. */
	uint32_t *slots;
	size_t mask;
};

#define PT_TABLE(type)                \
	union {                       \
		struct pt_table base; \
		struct {              \
			type *items;  \
			size_t count; \
		};                    \
	}

#define PT_TABLE_SIZES(table) sizeof((table)->items->key), sizeof(*(table)->items)
#define PT_TABLE_KEY(table, key_ptr) (1 ? (key_ptr) : &(table)->items->key) /* Checks the type. */

/* The item with that key, or NULL. */
#define pt_table_get(table, key_ptr)                                                             \
	((__typeof__((table)->items))pt_table_find(&(table)->base, PT_TABLE_KEY(table, key_ptr), \
						   PT_TABLE_SIZES(table)))

/* The item with that key, added with its other members zero if it is new. NULL without memory. */
#define pt_table_put(table, key_ptr)                       \
	((__typeof__((table)->items))pt_table_find_or_add( \
		&(table)->base, PT_TABLE_KEY(table, key_ptr), PT_TABLE_SIZES(table)))

/* A table too large for the CPU's cache is several times faster if a few dozen lookups miss it at
 * once. So call this with each of their keys for stage 0, and again for stage 1, before them. */
#define pt_table_is_cold(table) ((table)->count * sizeof(*(table)->items) > 512 * PT_KIB)
#define pt_table_warm(table, key_ptr, stage)                                   \
	pt_table_prefetch(&(table)->base, PT_TABLE_KEY(table, key_ptr), stage, \
			  PT_TABLE_SIZES(table))

/* Removes an item of the table. The last item takes its place. */
#define pt_table_remove(table, item) pt_table_erase(&(table)->base, item, PT_TABLE_SIZES(table))

/* Call after changing keys or lowering the count by hand. Gives back spare memory; cannot fail. */
#define pt_table_reindex(table) pt_table_rebuild(&(table)->base, PT_TABLE_SIZES(table))

#define pt_table_bytes(table) pt_table_size(&(table)->base, sizeof(*(table)->items))
#define pt_table_clear(table) pt_table_release(&(table)->base)

extern uint64_t pt_hash_seed; /* Random: keys come from strangers. */

PT_INLINE uint64_t pt_hash_fold(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Inlined with a constant size, this is a few independent multiplications. */
PT_INLINE uint64_t pt_hash_key(const void *key, size_t size)
{
	const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < size; at += 16) {
		uint64_t low = 0, high = 0;

		memcpy(&low, (const char *)key + at, pt_min(8, size - at));
		if (size - at > 8)
			memcpy(&high, (const char *)key + at + 8, pt_min(8, size - at - 8));
		hash += pt_hash_fold(low ^ pt_hash_seed, high ^ (pt_hash_seed + golden * (at + 1)));
	}
	return pt_hash_fold(hash, golden);
}

/* Word by word, as compilers call memcmp for sizes they could have unrolled. */
PT_INLINE bool pt_key_equal(const void *a, const void *b, size_t size)
{
	uint64_t difference = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < size; at += 8) {
		uint64_t x = 0, y = 0;

		memcpy(&x, (const char *)a + at, pt_min(8, size - at));
		memcpy(&y, (const char *)b + at, pt_min(8, size - at));
		difference |= x ^ y;
	}
	return difference == 0;
}

PT_INLINE uint32_t pt_table_tag(const struct pt_table *table, uint64_t hash)
{
	return (hash >> 32) & ~table->mask;
}

PT_INLINE void *pt_table_find(const struct pt_table *table, const void *key, size_t key_size,
			      size_t item_size)
{
	if (!table->slots)
		return NULL;

	uint64_t hash = pt_hash_key(key, key_size);
	for (size_t at = hash;; at++) {
		uint32_t slot = table->slots[at & table->mask];
		size_t index = (slot ^ pt_table_tag(table, hash)) - 1;

		if (pt_unlikely(!slot))
			return NULL;
		if (pt_likely(index < table->mask)) {
			void *item = (char *)table->items + index * item_size;

			if (pt_likely(pt_key_equal(item, key, key_size)))
				return item;
		}
	}
}

PT_INLINE void pt_table_prefetch(const struct pt_table *table, const void *key, int stage,
				 size_t key_size, size_t item_size)
{
	uint64_t hash = pt_hash_key(key, key_size);
	const uint32_t *slot = &table->slots[hash & table->mask];

	if (stage == 0) {
		__builtin_prefetch(slot);
		return;
	}
	if ((*slot ^ pt_table_tag(table, hash)) > table->mask)
		slot = &table->slots[(hash + 1) & table->mask];

	const char *item = (const char *)table->items + (*slot & table->mask) * item_size;
	__builtin_prefetch(item - item_size);
	__builtin_prefetch(item - 1);
}

void *pt_table_add(struct pt_table *table, const void *key, uint64_t hash, size_t key_size,
		   size_t item_size);

PT_INLINE void *pt_table_find_or_add(struct pt_table *table, const void *key, size_t key_size,
				     size_t item_size)
{
	void *item = pt_table_find(table, key, key_size, item_size);
	return item ? item
		    : pt_table_add(table, key, pt_hash_key(key, key_size), key_size, item_size);
}

void pt_table_erase(struct pt_table *table, void *item, size_t key_size, size_t item_size);
void pt_table_rebuild(struct pt_table *table, size_t key_size, size_t item_size);
size_t pt_table_size(const struct pt_table *table, size_t item_size);
void pt_table_release(struct pt_table *table);
