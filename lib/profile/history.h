/* Sealed windows, merged as they age and shed of detail as memory demands. One thread at a time may
 * use a history, for queries too: they fill its caches. */
#pragma once

#include "profile/collector.h"

struct pt_history;

/* `objects` must outlive it. With `memory_bytes` 0 it sheds no detail. */
int pt_history_new(struct pt_objects *objects, size_t memory_bytes, struct pt_history **ret,
		   struct pt_error *err);
void pt_history_free(struct pt_history *history);
PT_DEFINE_AUTO(pt_history);

void pt_history_set_memory(struct pt_history *history, size_t memory_bytes);

/* A pt_batch_taker, with the history as its context. A collector's first batch comes at once and
 * seals nothing: it tells of the source and its events. */
int pt_history_take(void *context, struct pt_batch *taken);

/* The `seq` of the newest sealed window; before the first, one less than that one's. */
uint64_t pt_history_seq(const struct pt_history *history);
