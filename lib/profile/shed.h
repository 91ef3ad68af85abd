/* Rewrites a span with each key once, and with less detail. Totals by cgroup stay exact.
 *
 *   Level 0 loses nothing.
 *   From 1, offsets become function starts, and branches forget their threads.
 *   From 2, dead threads and processes merge by name and cgroup.
 *   From 3, a row that is rare for its event loses in turn its thread, its callers, its process
 *   ID, its leaf and its process's name, until it is common enough; a rare branch loses its
 *   offsets. Each level doubles the share that counts as rare. */
#pragma once

#include "profile/store.h"

#define PT_SHED_FUNCTIONS 1
#define PT_SHED_DEAD 2
#define PT_SHED_RARE 3
#define PT_SHED_ALL 26

/* Both return 0, or -ENOMEM with the span as it was. */
int pt_span_shed(struct pt_history *history, struct pt_span *span, unsigned level);

/* Adds to `sum` the stack rows of some spans, by cgroup and process name, with or without their
 * stacks. Returns 0 or -ENOMEM. */
int pt_spans_sum(struct pt_history *history, const struct pt_span *spans, size_t count,
		 bool with_stacks, struct pt_span *sum);

/* For a span that is being added to: rewrites it whenever it has doubled, and sheds detail if it
 * alone takes too much of the memory. */
int pt_span_tidy(struct pt_history *history, struct pt_span *span);
