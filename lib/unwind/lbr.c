/* The user part of a stack from the LBR in call-stack mode: an entry for each call in progress. */
#include "unwind/stitch.h"
#include "unwind/unwinder.h"

static bool add(struct pt_trace *trace, struct pt_region *region, uint64_t address)
{
	if (pt_trace_full(trace))
		return false;
	pt_trace_push(trace, pt_resolve(&trace->resolver, region, PT_LEVEL_USER, address));
	return true;
}

/* NULL where there is no stitching. Without memory for it, stacks are merely truncated. */
static const struct pt_stitched *stitch(struct pt_trace *trace)
{
	const struct pt_unwind_input *input = trace->input;
	const struct pt_branch_caps *caps = &input->event->branch_caps;
	struct pt_unwinder *unwinder = trace->unwinder;

	if (input->event->call_graph != PT_CALL_GRAPH_LBR_STITCH || !caps->hw_index_usable ||
	    !input->sample->branches.has_hw_index || !input->task->space)
		return NULL;
	if (!unwinder->stitcher)
		unwinder->stitcher = calloc(1, sizeof(*unwinder->stitcher));
	if (!unwinder->stitcher)
		return NULL;
	return pt_stitch(unwinder->stitcher, input->task->space->image, input->task->tid,
			 input->event_id, &input->sample->branches, caps->depth);
}

bool pt_trace_lbr(struct pt_trace *trace)
{
	const struct pt_branch_stack *branches = &trace->input->sample->branches;
	const struct pt_chain *user = &trace->chain.user;
	struct pt_region region = { 0 };

	/* Where the kernel was entered, or failing that, the start of the last function called. */
	if (pt_sample_level(trace->input->sample) != PT_LEVEL_USER) {
		if (!user->depth && !branches->count)
			return false;
		if (!add(trace, &region, user->depth ? user->ips[0] : branches->entries[0].to))
			return false;
	}

	for (size_t i = 0; i < branches->count; i++)
		if (!branches->entries[i].from || !add(trace, &region, branches->entries[i].from))
			return false;

	const struct pt_stitched *stitched = stitch(trace);
	for (size_t i = branches->count; stitched && i < stitched->count; i++)
		if (!add(trace, &region, stitched->calls[i].from))
			return false;

	/* A ring with room to spare proves nothing: calls from before sampling began are missing.
	 */
	pt_frame root = trace->stack->frames[trace->stack->depth - 1];
	return !trace->resolver.waiting && pt_trace_rule(trace, root)->kind == PT_CFI_ROOT;
}
