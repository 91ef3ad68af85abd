/* The pipeline from a source to batches of counts: track, unwind, add up. Only the reader's thread
 * uses a collector. It shares nothing with the history but the batches it hands over, so no query
 * can delay it. */
#pragma once

#include "source/source.h"
#include "symbol/object.h"

struct pt_batch; /* Self-contained; any one thread may own it. */
void pt_batch_free(struct pt_batch *batch);
PT_DEFINE_AUTO(pt_batch);

/* Takes over the batch, also on failure. -errno ends the step with it. */
typedef int pt_batch_taker(void *context, struct pt_batch *batch);

/* How the configured memory is shared out. The tables' share lies within the history's, which has
 * whatever they leave. 0 is no limit. */
struct pt_budget {
	size_t history_bytes, tables_bytes, held_bytes, replies_bytes;
};

struct pt_budget pt_budget_split(size_t memory_bytes);

struct pt_collector_options {
	struct pt_source *source; /* Both must outlive the collector. */
	struct pt_objects *objects;
	uint64_t window_ms;
	size_t held_bytes; /* The most to keep of samples that wait for the indexer. */
	bool whole; /* Nobody will ask for part of the time: keep one span, which is cheaper. */
	pt_batch_taker *take;
	void *context;
};

struct pt_collector;

int pt_collector_new(const struct pt_collector_options *options, struct pt_collector **ret,
		     struct pt_error *err);
void pt_collector_free(struct pt_collector *collector);
PT_DEFINE_AUTO(pt_collector);

/* Pumps the source once, waiting at most until the next seal is due or `wake_fd` (or -1) is
 * readable. Returns 1, or 0 once the source has ended and the last batch is out, or -errno. */
int pt_collector_step(struct pt_collector *collector, int wake_fd, struct pt_error *err);

/* For pt_live_reload. */
struct pt_sink *pt_collector_sink(struct pt_collector *collector);

/* Applies a reloaded config, from the next window on. */
void pt_collector_configure(struct pt_collector *collector, uint64_t window_ms, size_t held_bytes);

/* The Unix time up to which a batch seals windows, or 0 if it seals none. A batch of a recording
 * seals at most one window with samples, so that a replay can be paced by this. */
uint64_t pt_batch_sealed_ms(const struct pt_batch *batch);
size_t pt_batch_bytes(const struct pt_batch *batch);
