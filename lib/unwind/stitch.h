/* LBR call stacks beyond the hardware's depth. The LBR is a ring, so a deep call overwrites the
 * outermost ones. If a sample's oldest call sat in the same slot in the thread's previous sample,
 * its callers are taken to be the same as then. That is a guess. */
#pragma once

#include "perf/record.h"

#define PT_STITCH_THREADS 256 /* Threads that share an entry only lose each other's past. */
#define PT_STITCH_MAX_CALLS 256

struct pt_call {
	uint64_t from, to;
};

/* A thread's last sample. */
struct pt_stitched {
	uint64_t image; /* With the next two, whose it is. */
	uint32_t tid, event_id;
	uint64_t hw_index;
	size_t recorded, count; /* The calls past those recorded were stitched on. */
	struct pt_call calls[PT_STITCH_MAX_CALLS]; /* Newest first. */
};

/* All zeroes is one that has seen nothing. */
struct pt_stitcher {
	struct pt_stitched threads[PT_STITCH_THREADS];
};

/* Remembers a sample of a ring of `depth` slots, and returns its calls with those stitched on. */
const struct pt_stitched *pt_stitch(struct pt_stitcher *stitcher, uint64_t image, uint32_t tid,
				    uint32_t event_id, const struct pt_branch_stack *branches,
				    uint32_t depth);
