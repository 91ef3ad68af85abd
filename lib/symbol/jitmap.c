#include "symbol/jitmap.h"

#include <ctype.h>

#define MAX_NAME 1024
#define MALLOC_OVERHEAD 16

enum worth {
	ANY,
	SAMPLED,
	WANTED
};

static size_t cost(const struct pt_jit_function *function)
{
	return sizeof(*function) + strlen(function->name) + MALLOC_OVERHEAD;
}

static void forget(struct pt_jit_map *map, const struct pt_jit_function *function)
{
	map->bytes -= cost(function);
	free(function->name);
}

/* A newline follows, so this stays within the line. */
static bool take_hex(const char **at, uint64_t *ret)
{
	char *end;

	if (!isxdigit((unsigned char)**at))
		return false;
	*ret = strtoull(*at, &end, 16);
	*at = end;
	while (isblank((unsigned char)**at))
		++*at;
	return *at > end;
}

/* `end` is at the line's newline. Leaves the name NULL if the line makes no sense. */
static int parse_line(const char *line, const char *end, struct pt_jit_function *ret)
{
	uint64_t size;

	if (!take_hex(&line, &ret->start) || !take_hex(&line, &size) || !size ||
	    __builtin_add_overflow(ret->start, size, &ret->end))
		return 0;
	if (end[-1] == '\r')
		end--;
	if (line >= end || !*line)
		return 0;
	ret->name = strndup(line, pt_min(end - line, MAX_NAME));
	return ret->name ? 0 : -ENOMEM;
}

static int by_start(const void *a, const void *b)
{
	const struct pt_jit_function *x = a, *y = b;
	return pt_compare(x->start, y->start) ?: pt_compare(y->age, x->age);
}

/* Lines that may reach over what is still to come in a sweep: a heap, the latest on top. */
struct covers {
	struct pt_jit_function *items;
	size_t count;
};

static void push_cover(struct covers *heap, const struct pt_jit_function *function)
{
	size_t at = heap->count++;

	for (; at && heap->items[(at - 1) / 2].age < function->age; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = *function;
}

static void pop_cover(struct covers *heap)
{
	struct pt_jit_function *items = heap->items, last = items[--heap->count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && items[child + 1].age > items[child].age;
		if (items[child].age < last.age)
			break;
		items[at] = items[child];
	}
	items[at] = last;
}

/* A function goes if a later line overlaps it, even one that goes itself: the code was replaced.
 * `heap` is empty, and has room for the lines past `read_bytes`. */
static void drop_overridden(struct pt_jit_map *map, struct covers heap)
{
	struct pt_jit_function *kept = map->functions.items;
	size_t count = 0;

	pt_for_each(function, &map->functions) {
		if (count && kept[count - 1].end > function->start &&
		    kept[count - 1].age < function->age)
			forget(map, &kept[--count]);
		while (heap.count && heap.items[0].end <= function->start)
			pop_cover(&heap);
		if (function->age >= map->read_bytes)
			push_cover(&heap, function);

		if (heap.count && heap.items[0].age > function->age)
			forget(map, function);
		else
			kept[count++] = *function;
	}
	map->functions.count = count;
}

/* Sorts the functions from `old` on in among the others, from the back so as to work in place. */
static int merge(struct pt_jit_map *map, size_t old)
{
	struct pt_jit_function *all = map->functions.items;
	size_t added = map->functions.count - old;
	PT_AUTO_FREE struct pt_jit_function *new = calloc(added, sizeof(*new));

	if (!new)
		return -ENOMEM;
	qsort(memcpy(new, all + old, added * sizeof(*new)), added, sizeof(*new), by_start);
	for (size_t to = map->functions.count; added;)
		all[--to] = old && by_start(&all[old - 1], &new[added - 1]) > 0 ? all[--old]
										: new[--added];
	drop_overridden(map, (struct covers){ new });
	return 0;
}

int pt_jit_map_add(struct pt_jit_map *map, const char *text, size_t size)
{
	size_t old = map->functions.count, at = 0;
	int r = 0;

	for (const char *end; r >= 0 && (end = memchr(text + at, '\n', size - at));) {
		struct pt_jit_function function = { .age = map->read_bytes + at };

		r = pt_vec_reserve(&map->functions, 1) ?: parse_line(text + at, end, &function);
		if (function.name) {
			map->functions.items[map->functions.count++] = function;
			map->bytes += cost(&function);
		}
		at = end + 1 - text;
	}
	if (r >= 0 && map->functions.count > old)
		r = merge(map, old);
	while (r < 0 && map->functions.count > old)
		forget(map, &map->functions.items[--map->functions.count]);
	if (r >= 0)
		map->read_bytes += at;
	return r;
}

/* `sampled` is sorted by start, and the calls come in that order too: `*next` keeps the place. */
static enum worth worth_of(const struct pt_jit_function *function,
			   const struct pt_jit_range *sampled, size_t n_sampled, size_t *next)
{
	while (*next < n_sampled && sampled[*next].end <= function->start)
		++*next;
	if (function->wanted)
		return WANTED;
	return *next < n_sampled && sampled[*next].start < function->end ? SAMPLED : ANY;
}

void pt_jit_map_trim(struct pt_jit_map *map, size_t max_bytes, const struct pt_jit_range *sampled,
		     size_t n_sampled)
{
	for (enum worth most = ANY; most <= WANTED; most++) {
		/* Each pass spares half as much of the file's end as the one before. */
		for (uint64_t spared = map->read_bytes; spared && map->bytes > max_bytes;) {
			size_t count = 0, next = 0;

			spared /= 2;
			pt_for_each(function, &map->functions) {
				if (function->age + spared < map->read_bytes &&
				    worth_of(function, sampled, n_sampled, &next) <= most)
					forget(map, function);
				else
					map->functions.items[count++] = *function;
			}
			map->functions.count = count;
		}
	}
}

static int holds(const void *key, const void *item)
{
	const struct pt_jit_function *function = item;
	uint64_t address = *(const uint64_t *)key;

	return address < function->start ? -1 : address >= function->end;
}

const struct pt_jit_function *pt_jit_map_find(struct pt_jit_map *map, uint64_t address)
{
	struct pt_jit_function *function = NULL;

	if (map->functions.count)
		function = bsearch(&address, map->functions.items, map->functions.count,
				   sizeof(*function), holds);
	if (function)
		function->wanted = true;
	return function;
}

void pt_jit_map_clear(struct pt_jit_map *map)
{
	pt_for_each(function, &map->functions)
		free(function->name);
	pt_vec_clear(&map->functions);
	*map = (struct pt_jit_map){ 0 };
}
