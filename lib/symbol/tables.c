/* Indexes, counted against the memory limit. */
#include "base/clock.h"
#include "base/log.h"
#include "symbol/registry.h"

#define INDEXER_PATIENCE_NS (30 * PT_NS_PER_S)
#define MAX_INDEX_BYTES (512 * PT_MIB)

static char no_memory[] = "out of memory";

struct pt_tables *pt_tables_new(void)
{
	struct pt_tables *tables = calloc(1, sizeof(*tables));

	if (tables)
		tables->shared.refs = 1;
	return tables;
}

void pt_tables_unref(struct pt_objects *objects, struct pt_tables *tables)
{
	if (!tables || !pt_shared_release(objects, &tables->shared))
		return;
	pt_tables_unlist(objects, tables);
	objects->table_bytes -= tables->bytes;
	pt_remnant_free(tables->remnant);
	free(tables->used);
	pt_index_clear(&tables->index);
	if (tables->problem != no_memory)
		free(tables->problem);
	free(tables);
}

int pt_objects_index(struct pt_objects *objects, struct pt_indexer_call *call, struct pt_index *ret,
		     struct pt_error *err)
{
	if (objects->stopping)
		return pt_fail(err, -ECANCELED, "perftap is stopping");
	call->cancel_fd = objects->cancel_fd;
	call->deadline_ns = pt_now_ns() + INDEXER_PATIENCE_NS;

	bool readers = objects->store && call->request.task != PT_INDEXER_LINES;
	PT_SCOPED(pt_indexer) own = { 0 };

	return pt_indexer_run(readers ? &objects->indexer : &own, call, ret, err);
}

/* Another index may have taken the room since the indexer started. */
static int charge(struct pt_objects *objects, struct pt_tables *tables, struct pt_error *err)
{
	size_t bytes = pt_index_bytes(&tables->index);

	if (atomic_fetch_add(&objects->table_bytes, bytes) + bytes <= objects->memory_bytes) {
		tables->bytes = bytes;
		return 0;
	}
	objects->table_bytes -= bytes;
	pt_index_clear(&tables->index);
	return pt_fail(err, -EFBIG, "its tables do not fit; raise the memory setting");
}

/* Never all the room, so that a few huge files leave some for the many small ones. */
static size_t allowance(const struct pt_objects *objects)
{
	return pt_min(pt_objects_room(objects) / 4 * 3, MAX_INDEX_BYTES);
}

/* It takes twice the room, so that a file that never fits is read only a few times. */
bool pt_tables_are_stale(const struct pt_objects *objects, const struct pt_tables *tables)
{
	return tables->retired ||
	       (tables->cramped_bytes && allowance(objects) / 2 >= tables->cramped_bytes);
}

void pt_tables_fill(struct pt_objects *objects, struct pt_tables *tables,
		    struct pt_indexer_call *call, const char *what)
{
	struct pt_error err;

	call->request.max_bytes = allowance(objects);
	int r = pt_objects_index(objects, call, &tables->index, &err);
	if (r > 0) {
		tables->cramped_bytes = call->request.max_bytes;
		pt_log(LOG_WARNING, "no unwind table for %s: %s", what, err.message);
	}
	if (r >= 0)
		r = charge(objects, tables, &err);
	if (r >= 0)
		return;

	tables->problem = strdup(err.message) ?: no_memory;
	tables->retry_ns = pt_now_ns() + PT_RETRY_NS;
	if (r != -ECANCELED)
		pt_log(LOG_WARNING, "no names for %s: %s", what, err.message);
}
