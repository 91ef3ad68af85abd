/* What the files of this folder share. */
#pragma once

#include "symbol/cfi.h"
#include "unwind/resolve.h"

#define PT_ROW_HINT_BITS 14

struct pt_unwinder {
	struct pt_objects *objects;
	const struct pt_source *source;
	uint64_t calls;
	struct pt_stitcher *stitcher; /* Made when an event first needs it. */
	struct pt_region_cache regions;
	uint32_t row_hints[1 << PT_ROW_HINT_BITS];
};

/* One stack in the making. */
struct pt_trace {
	struct pt_unwinder *unwinder;
	const struct pt_unwind_input *input;
	struct pt_resolver resolver;
	struct pt_callchain chain;
	struct pt_stack *stack;
	uint32_t table_object; /* Whose unwind table is open. */
	struct pt_cfi_table table;
};

static inline struct pt_resolver pt_resolver_for(struct pt_unwinder *unwinder,
						 const struct pt_unwind_input *input)
{
	return (struct pt_resolver){ .objects = unwinder->objects,
				     .cache = &unwinder->regions,
				     .sample = input->sample,
				     .space = input->task->space,
				     .call = ++unwinder->calls };
}

/* Whether the stack must end with the frames it has. A patient caller will be told to come again,
 * so its frames are all looked up, and all their objects asked for at once. */
PT_INLINE bool pt_trace_full(const struct pt_trace *trace)
{
	return trace->stack->depth == PT_STACK_MAX_FRAMES ||
	       (trace->resolver.waiting && trace->input->impatient);
}

PT_INLINE void pt_trace_push(struct pt_trace *trace, pt_frame frame)
{
	trace->stack->frames[trace->stack->depth++] = frame;
}

/* The rule for a user frame, whose object must be loaded. */
PT_INLINE const struct pt_cfi_rule *pt_trace_rule(struct pt_trace *trace, pt_frame frame)
{
	struct pt_unwinder *unwinder = trace->unwinder;
	uint32_t *hint = &unwinder->row_hints[frame * PT_GOLDEN_RATIO >> (64 - PT_ROW_HINT_BITS)];
	uint32_t object = pt_frame_object(frame);

	if (object != trace->table_object) {
		trace->table_object = object;
		trace->table = pt_cfi_open(pt_objects_at(unwinder->objects, object)->unwind_table,
					   unwinder->source->arch);
	}
	return pt_cfi_find(&trace->table, pt_frame_offset(frame), hint);
}

/* Each adds the user part of a stack, and returns whether that reached the root. For a sample in
 * user mode the leaf is there already. */
bool pt_trace_stack_copy(struct pt_trace *trace);
bool pt_trace_lbr(struct pt_trace *trace);
