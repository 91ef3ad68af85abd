/* Turns samples into the counts of a batch. This is the path of every sample, so it is integer
 * work: memory is allocated only for what a batch has not seen yet. */
#pragma once

#include "profile/batch.h"
#include "unwind/unwind.h"

struct pt_counting {
	struct pt_tasks *tasks;
	struct pt_unwinder *unwinder;
	struct pt_batch *batch;
	size_t last_site; /* A guess, as samples of one thread come in runs. */
	bool grew;	  /* Set whenever the batch gets a new row. */
	struct pt_stack stack;
	struct pt_edges edges;
};

/* Fills in `input->task`. Returns 0, -ENOMEM, or -EAGAIN with nothing counted. */
int pt_count_sample(struct pt_counting *counting, struct pt_unwind_input *input, uint64_t window);
int pt_count_lost(struct pt_counting *counting, uint32_t event, uint64_t window, uint64_t count);
