#include "unwind/unwinder.h"

int pt_unwinder_new(struct pt_objects *objects, const struct pt_source *source,
		    struct pt_unwinder **ret)
{
	struct pt_unwinder *unwinder = calloc(1, sizeof(*unwinder));
	if (!unwinder)
		return -ENOMEM;

	unwinder->objects = objects;
	unwinder->source = source;
	*ret = unwinder;
	return 0;
}

void pt_unwinder_free(struct pt_unwinder *unwinder)
{
	if (unwinder)
		free(unwinder->stitcher);
	free(unwinder);
}

/* Adds a part of the callchain from its address at `index` on. Only a part's first address is an
 * instruction that was interrupted; the others are return addresses. Returns whether all fitted. */
PT_INLINE bool add_part(struct pt_trace *trace, enum pt_level level, struct pt_chain part,
			size_t index)
{
	struct pt_region region = { 0 };
	pt_frame *out = trace->stack->frames + trace->stack->depth;
	size_t end = pt_min(part.depth, index + PT_STACK_MAX_FRAMES - trace->stack->depth);

	for (; index < end; index++) {
		uint64_t address = part.ips[index] - (index > 0);

		if (pt_unlikely(!pt_region_holds(&region, address))) {
			if (pt_trace_full(trace))
				break;
			region = pt_resolve_region(&trace->resolver, level, address);
			if (pt_trace_full(trace))
				end = index + 1;
		}
		*out++ = pt_region_frame(&region, address);
	}
	trace->stack->depth = out - trace->stack->frames;
	return index >= part.depth;
}

static bool at_depth_limit(const struct pt_trace *trace, size_t depth)
{
	uint32_t limit = trace->input->event->max_stack;
	return limit && depth >= limit;
}

static bool add_guest(struct pt_trace *trace)
{
	const struct pt_callchain *chain = &trace->chain;

	return add_part(trace, PT_LEVEL_GUEST, chain->guest_kernel, 1) &&
	       add_part(trace, PT_LEVEL_GUEST, chain->guest_user, !chain->guest_kernel.depth);
}

static bool add_frame_pointers(struct pt_trace *trace, enum pt_level level)
{
	const struct pt_callchain *chain = &trace->chain;
	size_t depth = chain->hypervisor.depth + chain->kernel.depth + chain->user.depth +
		       chain->guest_kernel.depth + chain->guest_user.depth;
	bool fitted = level == PT_LEVEL_GUEST
			      ? add_guest(trace)
			      : add_part(trace, PT_LEVEL_USER, chain->user, level == PT_LEVEL_USER);

	return fitted && !chain->ends_on_marker && !chain->deferred_cookie &&
	       !at_depth_limit(trace, depth);
}

/* io_uring and vhost run kernel threads inside a user's process. */
static bool in_kernel_thread(const struct pt_trace *trace)
{
	const struct pt_task *task = trace->input->task;
	const struct pt_sample *sample = trace->input->sample;

	if (!task->space)
		return !trace->chain.user.depth &&
		       sample->regs_user.abi == PERF_SAMPLE_REGS_ABI_NONE;
	return !sample->stack.size &&
	       (pt_skip_prefix(task->comm, "iou-") || pt_skip_prefix(task->comm, "vhost-"));
}

/* Returns whether the stack is whole. The leaf stands for the first address of its level's part.
 * Parts above that level are skid: they ran after the instruction that a precise sample names. */
static bool add_callers(struct pt_trace *trace, enum pt_level level)
{
	const struct pt_callchain *chain = &trace->chain;
	enum pt_call_graph call_graph = trace->input->event->call_graph;

	if (level == PT_LEVEL_HYPERVISOR && !add_part(trace, level, chain->hypervisor, 1))
		return false;
	if ((level == PT_LEVEL_HYPERVISOR || level == PT_LEVEL_KERNEL) &&
	    !add_part(trace, PT_LEVEL_KERNEL, chain->kernel, level == PT_LEVEL_KERNEL))
		return false;
	if (call_graph == PT_CALL_GRAPH_FP)
		return add_frame_pointers(trace, level);

	if (level == PT_LEVEL_GUEST) { /* The registers and the calls are the host's. */
		add_guest(trace);
		return false;
	}
	if (level != PT_LEVEL_USER) {
		if (at_depth_limit(trace, chain->hypervisor.depth + chain->kernel.depth))
			return false;
		if (in_kernel_thread(trace))
			return true;
	}
	if (call_graph == PT_CALL_GRAPH_LBR || call_graph == PT_CALL_GRAPH_LBR_STITCH)
		return pt_trace_lbr(trace);
	return pt_trace_stack_copy(trace);
}

/* An event may have asked for a callchain and no IP. */
static uint64_t leaf_address(const struct pt_unwind_input *input)
{
	const struct pt_chain *chain = &input->sample->callchain;

	if (!(input->layout->sample_type & PERF_SAMPLE_IP))
		for (size_t i = 0; i < chain->depth; i++)
			if (chain->ips[i] < (uint64_t)PERF_CONTEXT_MAX)
				return chain->ips[i];
	return input->sample->ip;
}

int pt_unwind_stack(struct pt_unwinder *unwinder, const struct pt_unwind_input *input,
		    struct pt_stack *ret)
{
	const struct pt_sample *sample = input->sample;
	enum pt_level level = pt_sample_level(sample);
	struct pt_region region = { 0 };
	struct pt_trace trace; /* Zeroing all of it would cost as much as ten frames. */

	trace.unwinder = unwinder;
	trace.input = input;
	trace.resolver = pt_resolver_for(unwinder, input);
	trace.stack = ret;
	trace.table_object = 0;

	ret->frames[0] = pt_resolve(&trace.resolver, &region, level, leaf_address(input));
	ret->depth = 1;
	ret->truncated = false;
	if (input->event->call_graph != PT_CALL_GRAPH_NO) {
		pt_callchain_split(&sample->callchain, sample->misc, &trace.chain);
		ret->truncated = !add_callers(&trace, level) || trace.resolver.waiting;
	}
	return trace.resolver.waiting && !input->impatient ? -EAGAIN : 0;
}
