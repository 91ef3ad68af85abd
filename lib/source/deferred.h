/* Joins samples to the user halves of their callchains, which a kernel may write later and into
 * another ring. Either may come first, and samples can share a half. Memory is bounded: a sample
 * whose half has not come within some megabytes goes without. All zeroes is an empty joiner. */
#pragma once

#include "base/buf.h"
#include "base/table.h"
#include "source/source.h"

struct pt_cookie {
	uint64_t key;
	bool has_frames;
	struct pt_buf frames;
	struct pt_buf waiting; /* Samples, each after its event's index. */
};

struct pt_deferred {
	PT_TABLE(struct pt_cookie) young, old;
	size_t young_bytes;
	struct pt_buf chain;
};

static inline bool pt_sample_is_deferred(const struct pt_sample *sample)
{
	const struct pt_chain *chain = &sample->callchain;

	return chain->depth >= 2 && chain->ips[chain->depth - 2] == PT_CONTEXT_USER_DEFERRED;
}

/* Each may hand samples to the sink, and returns 0 or -errno. */
int pt_deferred_add_sample(struct pt_deferred *deferred, const struct pt_event *events,
			   uint32_t event, const struct pt_sample *sample, struct pt_sink *sink);
int pt_deferred_add_frames(struct pt_deferred *deferred, const struct pt_event *events,
			   const struct pt_sideband *sideband, struct pt_sink *sink);
int pt_deferred_flush(struct pt_deferred *deferred, const struct pt_event *events,
		      struct pt_sink *sink);

void pt_deferred_clear(struct pt_deferred *deferred);
