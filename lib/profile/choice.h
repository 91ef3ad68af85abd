/* Which event and which windows answer a query. */
#pragma once

#include "profile/query.h"
#include "profile/store.h"

/* Sealed windows from `first` up to but not including `end`. */
struct pt_range {
	uint64_t first, end;
};

const struct pt_track *pt_choose_track(const struct pt_history *history,
				       const struct pt_query *query);

/* Every stored span that the query's times overlap. */
struct pt_range pt_choose_range(const struct pt_history *history, const struct pt_query *query);

/* Returns 0, -EINVAL for an unknown name, or -ENOENT if no event can give what is asked. */
int pt_choose_event(const struct pt_history *history, const struct pt_query *query,
		    struct pt_range range, uint32_t *ret, struct pt_error *err);

uint64_t pt_range_from_ms(const struct pt_history *history, struct pt_range range);
uint64_t pt_range_to_ms(const struct pt_history *history, struct pt_range range);

#define pt_for_each_span(span, track, range)                                              \
	for (const struct pt_span *span =                                                 \
		     (track)->spans.count                                                 \
			     ? (track)->spans.items + pt_track_find(track, (range).first) \
			     : NULL;                                                      \
	     span && span < (track)->spans.items + (track)->spans.count &&                \
	     span->last < (range).end;                                                    \
	     span++)

/* The sum for an event, or for PT_NO_EVENT. */
struct pt_tally pt_range_tally(const struct pt_track *track, struct pt_range range, uint32_t event);
