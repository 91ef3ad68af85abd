#include "perf/ids.h"

int pt_ids_add(struct pt_ids *ids, uint64_t id, uint32_t event, const struct pt_layout *layout)
{
	struct pt_id *entry = pt_table_put(&ids->table, &id);

	if (!entry)
		return -ENOMEM;
	entry->event = event;
	entry->layout = *layout;
	return 0;
}

void pt_ids_remove(struct pt_ids *ids, uint64_t id)
{
	struct pt_id *entry = pt_table_get(&ids->table, &id);

	if (entry)
		pt_table_remove(&ids->table, entry);
}

void pt_ids_clear(struct pt_ids *ids)
{
	pt_table_clear(&ids->table);
	memset(ids, 0, sizeof(*ids));
}

/* How many of `fields` lie between the ID and the record's edge, or -1 if there is no ID. */
static int id_distance(const struct pt_layout *layout, uint64_t fields)
{
	if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
		return 0;
	if (layout->sample_type & PERF_SAMPLE_ID)
		return __builtin_popcountll(layout->sample_type & fields);
	return -1;
}

/* From a recording's second event on, each record must name its event, and in the same place. */
static int locate_id(struct pt_ids *ids, const struct pt_layout *layout)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	const struct pt_layout *first = &ids->first.layout;

	if (id_distance(layout, before) < 0 ||
	    id_distance(layout, before) != id_distance(first, before) ||
	    id_distance(layout, after) != id_distance(first, after) ||
	    layout->sample_id_all != first->sample_id_all)
		return -EBADMSG;

	ids->words_before_id = id_distance(layout, before);
	ids->words_after_id = id_distance(layout, after);
	ids->anonymous_samples = false;
	ids->anonymous_sideband = !layout->sample_id_all;
	return 0;
}

int pt_ids_add_recorded(struct pt_ids *ids, const struct pt_layout *layout, const void *list,
			size_t count)
{
	int r = 0;

	if (ids->n_recorded) {
		r = locate_id(ids, layout);
	} else {
		ids->first.layout = *layout;
		ids->anonymous_samples = ids->anonymous_sideband = true;
	}
	for (size_t i = 0; r == 0 && i < count; i++) {
		uint64_t id;

		memcpy(&id, (const char *)list + i * sizeof(id), sizeof(id));
		r = pt_ids_add(ids, id, ids->n_recorded, layout);
	}
	if (r == 0)
		ids->n_recorded++;
	return r;
}
