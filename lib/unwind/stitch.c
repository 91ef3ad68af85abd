#include "unwind/stitch.h"

/* Where the callers of the sample's oldest call begin in the previous one: at its end if nowhere.
 */
static size_t find_callers(const struct pt_stitched *previous,
			   const struct pt_branch_stack *branches, uint32_t depth)
{
	if (!branches->count || branches->count > depth)
		return previous->count;

	const struct pt_branch *oldest = &branches->entries[branches->count - 1];
	uint64_t slot = (branches->hw_index % depth + depth - (branches->count - 1)) % depth;
	size_t index = (previous->hw_index % depth + depth - slot) % depth;

	if (index >= previous->recorded || previous->calls[index].from != oldest->from ||
	    previous->calls[index].to != oldest->to)
		return previous->count;
	return index + 1;
}

const struct pt_stitched *pt_stitch(struct pt_stitcher *stitcher, uint64_t image, uint32_t tid,
				    uint32_t event_id, const struct pt_branch_stack *branches,
				    uint32_t depth)
{
	struct pt_stitched *thread = &stitcher->threads[(tid + event_id) % PT_STITCH_THREADS];

	if (thread->image != image || thread->tid != tid || thread->event_id != event_id) {
		thread->image = image;
		thread->tid = tid;
		thread->event_id = event_id;
		thread->recorded = thread->count = 0;
	}

	size_t first = find_callers(thread, branches, depth);
	size_t recorded = pt_min(branches->count, PT_STITCH_MAX_CALLS);
	size_t callers = pt_min(thread->count - first, PT_STITCH_MAX_CALLS - recorded);

	memmove(thread->calls + recorded, thread->calls + first, callers * sizeof(*thread->calls));
	for (size_t i = 0; i < recorded; i++)
		thread->calls[i] =
			(struct pt_call){ branches->entries[i].from, branches->entries[i].to };
	thread->hw_index = branches->hw_index;
	thread->recorded = recorded;
	thread->count = recorded + callers;
	return thread;
}
