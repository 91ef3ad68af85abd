/* Finds the event that wrote a record, and so the record's layout. All zeroes is an empty table for
 * events with IDENTIFIER and sample_id_all: the ID is first in a sample and last in other records.
 */
#pragma once

#include "base/table.h"
#include "perf/record.h"

struct pt_id {
	uint64_t key; /* The kernel's ID: one for each event and CPU. */
	uint32_t event;
	struct pt_layout layout;
};

struct pt_ids {
	PT_TABLE(struct pt_id) table;

	/* Only a recording needs the rest. */
	uint32_t n_recorded;
	struct pt_id first;	 /* It stands for the records that name no event. */
	uint8_t words_before_id; /* In a sample, after the header. */
	uint8_t words_after_id;	 /* In other records. */
	bool anonymous_samples, anonymous_sideband;
};

/* Returns 0 or -ENOMEM. Adding an ID again replaces it. */
int pt_ids_add(struct pt_ids *ids, uint64_t id, uint32_t event, const struct pt_layout *layout);
void pt_ids_remove(struct pt_ids *ids, uint64_t id);
void pt_ids_clear(struct pt_ids *ids);

/* Adds a recording's next event, whose records may have a plain ID, or none if it stays the only
 * one. `list` holds `count` IDs and need not be aligned. Returns 0, -ENOMEM, or -EBADMSG if the
 * events' records cannot be told apart. */
int pt_ids_add_recorded(struct pt_ids *ids, const struct pt_layout *layout, const void *list,
			size_t count);

/* Both return NULL for an unknown ID. The result is valid until the table changes. */
static inline const struct pt_id *pt_ids_get(const struct pt_ids *ids, uint64_t id)
{
	const struct pt_id *found = pt_table_get(&ids->table, &id);

	/* perf gives ID 0 to the records that it makes up. */
	if (!found && ids->n_recorded && (id == 0 || ids->n_recorded == 1))
		return &ids->first;
	return found;
}

static inline const struct pt_id *pt_ids_find(const struct pt_ids *ids,
					      const struct perf_event_header *record)
{
	const uint64_t *words = (const void *)record;
	const size_t count = record->size / 8;

	if (record->type == PERF_RECORD_SAMPLE) {
		size_t at = 1 + ids->words_before_id;

		if (ids->anonymous_samples)
			return &ids->first;
		return at < count ? pt_ids_get(ids, words[at]) : NULL;
	}

	size_t back = 1 + ids->words_after_id;
	if (ids->anonymous_sideband)
		return &ids->first;
	return back < count ? pt_ids_get(ids, words[count - back]) : NULL;
}
