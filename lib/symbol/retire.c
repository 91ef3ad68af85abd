/* History refers to a binary for a day after it last ran, but only to a few of its functions. So
 * when room is short, the tables of what no longer runs are cut down to those. */
#include <sys/mman.h>

#include "base/clock.h"
#include "symbol/registry.h"

struct kept {
	uint32_t start, size;
	size_t name; /* Its place in the names. */
};

struct pt_remnant {
	PT_VEC(struct kept) functions;
	struct pt_buf names;
};

void pt_remnant_free(struct pt_remnant *remnant)
{
	if (!remnant)
		return;
	pt_vec_clear(&remnant->functions);
	pt_buf_clear(&remnant->names);
	free(remnant);
}
PT_DEFINE_AUTO(pt_remnant);

static size_t remnant_bytes(const struct pt_remnant *remnant)
{
	return pt_vec_bytes(&remnant->functions) + remnant->names.capacity;
}

static int holds(const void *key, const void *item)
{
	const struct kept *function = item;
	uint64_t position = *(const uint64_t *)key;

	return position < function->start ? -1 : position - function->start >= function->size;
}

static bool find_in_remnant(const struct pt_remnant *remnant, uint64_t position,
			    uint64_t *ret_start, struct pt_buf *name)
{
	const struct kept *function = NULL;

	if (remnant->functions.count)
		function = bsearch(&position, remnant->functions.items, remnant->functions.count,
				   sizeof(*function), holds);
	if (!function || (name && !remnant->names.data[function->name]))
		return false;
	if (name)
		pt_buf_add_text(name, remnant->names.data + function->name);
	*ret_start = function->start;
	return true;
}

static bool find_in_index(struct pt_tables *tables, uint64_t position, uint64_t *ret_start,
			  struct pt_buf *name)
{
	struct pt_function function;

	if (!pt_index_find(&tables->index, position, &function))
		return false;
	if (tables->used && !tables->used[function.number])
		tables->used[function.number] = true;
	*ret_start = function.start;
	return !name || pt_index_name(&tables->index, &function, name);
}

/* A retired index turns to zeroes under its readers, who then ask the remnant. */
bool pt_tables_find(struct pt_tables *tables, uint64_t position, uint64_t *ret_start,
		    struct pt_buf *name)
{
	size_t before = name ? name->size : 0;
	bool found = !tables->remnant && find_in_index(tables, position, ret_start, name);

	if (pt_likely(!tables->remnant))
		return found;
	if (name)
		pt_buf_truncate(name, before);
	return find_in_remnant(tables->remnant, position, ret_start, name);
}

/* Under the lock. */
static void set_idle(struct pt_objects *objects, struct pt_tables *tables, bool idle)
{
	if (tables->idle_since_ns)
		TAILQ_REMOVE(&objects->idle, tables, idle_link);
	tables->idle_since_ns = idle ? pt_now_ns() : 0;
	if (idle)
		TAILQ_INSERT_TAIL(&objects->idle, tables, idle_link);
}

bool pt_tables_pin(struct pt_objects *objects, struct pt_tables *tables)
{
	pthread_mutex_lock(&objects->lock);
	bool usable = !pt_tables_are_stale(objects, tables);
	if (usable && tables->pins++ == 0)
		set_idle(objects, tables, false);
	pthread_mutex_unlock(&objects->lock);
	return usable;
}

void pt_tables_unpin(struct pt_objects *objects, struct pt_tables *tables)
{
	pthread_mutex_lock(&objects->lock);
	if (--tables->pins == 0)
		set_idle(objects, tables, true);
	pthread_mutex_unlock(&objects->lock);
}

void pt_tables_unlist(struct pt_objects *objects, struct pt_tables *tables)
{
	pthread_mutex_lock(&objects->lock);
	set_idle(objects, tables, false);
	pthread_mutex_unlock(&objects->lock);
}

/* Those that have been idle longest, with a reference; or NULL. */
static struct pt_tables *take_idle(struct pt_objects *objects, uint64_t now_ns)
{
	struct pt_tables *tables;

	pthread_mutex_lock(&objects->lock);
	/* With no reference left, they are on their way out of the list. */
	TAILQ_FOREACH(tables, &objects->idle, idle_link)
		if (tables->shared.refs)
			break;
	if (tables && tables->idle_since_ns + PT_MIN_IDLE_NS > now_ns)
		tables = NULL;
	if (tables) {
		tables->shared.refs++;
		tables->retired = true;
		set_idle(objects, tables, false);
	}
	pthread_mutex_unlock(&objects->lock);
	return tables;
}

static struct pt_remnant *make_remnant(const struct pt_tables *tables)
{
	PT_AUTO(pt_remnant) remnant = calloc(1, sizeof(*remnant));

	for (size_t i = 0; remnant && i < pt_index_count(&tables->index); i++) {
		if (!tables->used[i])
			continue;

		struct pt_function function = pt_index_function(&tables->index, i);
		const struct kept kept = { function.start, function.size, remnant->names.size };

		pt_index_name(&tables->index, &function, &remnant->names);
		pt_buf_add_char(&remnant->names, '\0');
		if (remnant->names.error || pt_vec_push(&remnant->functions, kept) < 0)
			return NULL;
	}
	return PT_MOVE(remnant);
}

static void retire(struct pt_objects *objects, struct pt_tables *tables)
{
	const struct pt_bytes *mapping = &tables->index.mapping;
	struct pt_remnant *remnant = tables->used ? make_remnant(tables) : NULL;

	if (!remnant)
		return;
	objects->table_bytes += remnant_bytes(remnant);
	tables->bytes += remnant_bytes(remnant);
	tables->remnant = remnant;
	if (mmap((void *)mapping->data, mapping->size, PROT_READ,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return;
	objects->table_bytes -= pt_index_bytes(&tables->index);
	tables->bytes -= pt_index_bytes(&tables->index);
}

void pt_objects_make_room(struct pt_objects *objects, uint64_t now_ns)
{
	struct pt_tables *tables;

	while (pt_objects_room(objects) < objects->memory_bytes / 4 * 3 &&
	       (tables = take_idle(objects, now_ns))) {
		retire(objects, tables);
		pt_tables_unref(objects, tables);
	}
}
