/* Puts sideband in time order; records of the same time keep the order in which they came.
 * All zeroes is an empty queue. */
#pragma once

#include "source/source.h"

struct pt_queued_sideband {
	uint64_t time_ns, serial;
	struct pt_sideband *copy;
};

struct pt_sideband_queue {
	PT_VEC(struct pt_queued_sideband) heap; /* The earliest is first. */
	uint64_t next_serial;
	size_t bytes; /* Of the copies. */
};

/* Copies the record and whatever it points to. Returns 0 or -ENOMEM. */
int pt_sideband_queue_push(struct pt_sideband_queue *queue, const struct pt_sideband *sideband);

/* Hands the records up to and including that time to `sink->sideband`. Returns 0 or its error. */
int pt_sideband_queue_flush(struct pt_sideband_queue *queue, uint64_t time_ns,
			    struct pt_sink *sink);

void pt_sideband_queue_clear(struct pt_sideband_queue *queue);

/* Whether a flush would hand over anything: cheap enough to ask for each sample. */
static inline bool pt_sideband_queue_due(const struct pt_sideband_queue *queue, uint64_t time_ns)
{
	return queue->heap.count && queue->heap.items[0].time_ns <= time_ns;
}
