/* Sums of old stack spans, without threads and processes' IDs, so that a query over many hours
 * reads a fraction of the rows. They give the very answer that the spans would. */
#pragma once

#include "profile/selection.h"

/* Sums the spans before that window that have no digest yet. Returns 0 or -ENOMEM. */
int pt_digests_update(struct pt_history *history, uint64_t settled_window);

/* Call before the spans of these windows change or go. */
void pt_digests_forget(struct pt_history *history, uint64_t first, uint64_t last);

/* What to read for `span`: a digest that starts with it and ends within the range, or itself. */
const struct pt_span *pt_digest_for(const struct pt_selection *selection, struct pt_range range,
				    const struct pt_span *span, bool needs_stacks);
