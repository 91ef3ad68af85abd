/* The inside of a history, for the files that fill it, age it and query it. */
#pragma once

#include "profile/history.h"
#include "profile/symbols.h"

/* Spans in order of time, with none for empty windows. Those from `open_window` on are unsealed. */
struct pt_track {
	PT_VEC(struct pt_span) spans;
	uint64_t first_window; /* The oldest that has not expired. */
};

/* Running totals for /metrics. */
struct pt_unit_total {
	struct pt_unit_key {
		uint32_t event, unit;
	} key;
	uint64_t samples, weight;
};

/* How hard memory presses on each part of a history: see aging.c. */
enum pt_tier {
	PT_TIER_RECENT,
	PT_TIER_OLD,
	PT_TIER_BRANCHES,
	PT_TIERS,
};

/* See digest.h. */
enum pt_digest {
	PT_DIGEST_TOTALS, /* Of a minute. */
	PT_DIGEST_STACKS, /* Of an hour. */
	PT_DIGESTS,
};

struct pt_history {
	size_t memory_bytes;
	struct pt_report report;
	struct pt_dictionary dict;
	struct pt_symbols symbols;

	/* Branches merge over longer spans than stacks do, so their spans repeat the samples of
	 * their events, with only the leaf. */
	struct pt_track stacks, branches;
	struct pt_track digests[PT_DIGESTS];
	pt_calendar calendar; /* Empty until the first window is known. */
	uint64_t open_window;
	uint64_t first_window, first_seq; /* Of the very first window. */
	uint64_t end_ms;		  /* Of the newest sealed one. */

	PT_VEC(struct pt_tally) totals; /* Of sealed windows, by event. */
	uint64_t lost;
	PT_TABLE(struct pt_unit_total) unit_totals;
	struct pt_pool units;

	pt_id_set living;
	uint64_t census_window; /* `living` tells of the threads sampled before this one. */
	unsigned pressure[PT_TIERS];
	uint64_t aged_ms, swept_ms;
};

static inline uint64_t pt_history_seq_of(const struct pt_history *history, uint64_t window)
{
	return window - history->first_window + history->first_seq;
}

static inline const struct pt_tally *pt_history_total(const struct pt_history *history,
						      uint32_t event)
{
	return &history->totals.items[event];
}

/* The index of the first span that ends with that window or later. */
size_t pt_track_find(const struct pt_track *track, uint64_t window);
/* An empty span at that index, or NULL without memory. It moves the others. */
struct pt_span *pt_track_insert(struct pt_track *track, size_t index);
void pt_track_remove(struct pt_track *track, size_t index, size_t count);
size_t pt_track_bytes(const struct pt_track *track);
size_t pt_history_bytes(const struct pt_history *history);

/* Merges, sheds and expires as age and memory demand. Returns 0 or -ENOMEM. */
int pt_history_age(struct pt_history *history);

/* Frees what no span refers to, and renumbers the rest. `ret_recent_bytes` is the part of the
 * dictionary that only stack spans from `recent_window` on need. Returns 0 or -ENOMEM. */
int pt_history_sweep(struct pt_history *history, uint64_t recent_window, size_t *ret_recent_bytes);
