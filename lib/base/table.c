#include "base/table.h"

#include <sys/auxv.h>

#define MAX_ITEMS (UINT32_MAX / 4)
#define ROOMY_SLOTS 32768
#define AHEAD 16

uint64_t pt_hash_seed;

__attribute__((constructor)) static void seed_hashes(void)
{
	uint64_t random[2];

	/* Folded, because libc makes its stack canary of the same bytes. */
	memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof(random));
	pt_hash_seed = pt_hash_fold(random[0], random[1]);
}

static void *item_at(const struct pt_table *table, size_t index, size_t item_size)
{
	return (char *)table->items + index * item_size;
}

/* The first slot from `hash` on that holds that index + 1, or 0. */
static size_t probe(const struct pt_table *table, uint64_t hash, size_t value)
{
	while ((table->slots[hash & table->mask] & table->mask) != value)
		hash++;
	return hash & table->mask;
}

static void point(struct pt_table *table, uint64_t hash, size_t old_value, size_t value)
{
	table->slots[probe(table, hash, old_value)] = pt_table_tag(table, hash) | value;
}

static uint64_t hash_at(const struct pt_table *table, size_t index, size_t key_size,
			size_t item_size)
{
	return pt_hash_key(item_at(table, index, item_size), key_size);
}

/* At most half full. A small table is emptier, as there a second probe costs more than the first.
 */
static size_t slots_for(size_t count)
{
	size_t slots = 16;

	while (slots < pt_max(count * 2, pt_min(count * 8, ROOMY_SLOTS)))
		slots *= 2;
	return slots;
}

static int resize_slots(struct pt_table *table, size_t count)
{
	uint32_t *slots = reallocarray(table->slots, count, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	pt_advise_huge(slots, count * sizeof(*slots));
	table->slots = slots;
	table->mask = count - 1;
	return 0;
}

static void fill_slots(struct pt_table *table, size_t key_size, size_t item_size)
{
	memset(table->slots, 0, (table->mask + 1) * sizeof(*table->slots));
	for (size_t first = 0; first < table->count; first += AHEAD) {
		size_t count = pt_min(table->count - first, AHEAD);
		uint64_t hashes[AHEAD];

		for (size_t i = 0; i < count; i++) {
			hashes[i] = hash_at(table, first + i, key_size, item_size);
			__builtin_prefetch(&table->slots[hashes[i] & table->mask]);
		}
		for (size_t i = 0; i < count; i++)
			point(table, hashes[i], 0, first + i + 1);
	}
}

void *pt_table_add(struct pt_table *table, const void *key, uint64_t hash, size_t key_size,
		   size_t item_size)
{
	if (table->count == MAX_ITEMS)
		return NULL;
	if (table->count == table->capacity &&
	    pt_vec_grow(&table->items, &table->capacity, table->count + 1, item_size) < 0)
		return NULL;
	if (table->count * (table->mask + 1 < ROOMY_SLOTS ? 8 : 2) >= table->mask) {
		if (resize_slots(table, slots_for(table->count + 1)) < 0)
			return NULL;
		fill_slots(table, key_size, item_size);
	}

	char *item = item_at(table, table->count, item_size);
	memcpy(item, key, key_size);
	memset(item + key_size, 0, item_size - key_size);
	point(table, hash, 0, ++table->count);
	return item;
}

void pt_table_erase(struct pt_table *table, void *item, size_t key_size, size_t item_size)
{
	size_t index = (size_t)((char *)item - (char *)table->items) / item_size;
	size_t hole = probe(table, pt_hash_key(item, key_size), index + 1);

	/* Pull back whatever probed past the hole, so that no tombstone is needed. */
	for (size_t at = (hole + 1) & table->mask; table->slots[at]; at = (at + 1) & table->mask) {
		size_t home =
			hash_at(table, (table->slots[at] & table->mask) - 1, key_size, item_size);

		if (((at - home) & table->mask) >= ((at - hole) & table->mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole] = 0;

	size_t last = --table->count;
	if (index != last) {
		memcpy(item, item_at(table, last, item_size), item_size);
		point(table, pt_hash_key(item, key_size), last + 1, index + 1);
	}
}

void pt_table_rebuild(struct pt_table *table, size_t key_size, size_t item_size)
{
	if (!table->count) {
		pt_table_release(table);
		return;
	}

	/* Both only shrink, so where one fails the old block serves. */
	void *items = reallocarray(table->items, table->count, item_size);
	if (items) {
		table->items = items;
		table->capacity = table->count;
	}
	(void)resize_slots(table, slots_for(table->count));
	fill_slots(table, key_size, item_size);
}

size_t pt_table_size(const struct pt_table *table, size_t item_size)
{
	return table->capacity * item_size +
	       (table->slots ? (table->mask + 1) * sizeof(*table->slots) : 0);
}

void pt_table_release(struct pt_table *table)
{
	free(table->items);
	free(table->slots);
	*table = (struct pt_table){ 0 };
}
