/* From a sample's raw addresses to frames. Only the reader's thread uses this. Every object that a
 * result names is loaded, and stays referenced until the next call into the tasks or objects. */
#pragma once

#include "proc/tasks.h"

#define PT_STACK_MAX_FRAMES 1024
#define PT_MAX_EDGES (PT_RECORD_MAX_BYTES / sizeof(struct pt_branch))

struct pt_stack {
	size_t depth;	/* At least 1: the first frame is always the sample's own IP. */
	bool truncated; /* Never for an event without a call graph. */
	pt_frame frames[PT_STACK_MAX_FRAMES]; /* Leaf first. */
};

/* A taken branch, and the straight run from its target to the next one. */
struct pt_edge {
	pt_frame from, to;
	pt_frame next;	 /* The next branch's source, or PT_NO_FRAME if there is no valid run. */
	uint16_t cycles; /* As reported with this branch; 0 if unknown. */
	uint16_t run_cycles; /* As reported with the next one. */
	uint8_t type;	     /* See pt_branch_type. */
	bool mispredicted;
};

struct pt_edges {
	size_t count;			 /* The sample's other entries were skipped. */
	size_t mispredicted;		 /* Of all its entries. */
	bool has_prediction, has_cycles; /* Some entry reported it. */
	struct pt_edge edges[PT_MAX_EDGES];
};

struct pt_unwinder;

/* Both must outlive it. A pipe tells its architecture only once it is being read. */
int pt_unwinder_new(struct pt_objects *objects, const struct pt_source *source,
		    struct pt_unwinder **ret);
void pt_unwinder_free(struct pt_unwinder *unwinder);
PT_DEFINE_AUTO(pt_unwinder);

struct pt_unwind_input {
	uint32_t event_id;
	const struct pt_event *event;
	const struct pt_layout *layout;
	const struct pt_sample *sample;
	const struct pt_task *task;
	/* Rather than wait for an object, give what there is: a stack ends at the first frame that
	 * needs it and is truncated. Such a result may name objects that are not loaded yet. */
	bool impatient;
};

/* Both return 0, or -EAGAIN if an object is being loaded: try the same sample again later. */
int pt_unwind_stack(struct pt_unwinder *unwinder, const struct pt_unwind_input *input,
		    struct pt_stack *ret);
int pt_unwind_edges(struct pt_unwinder *unwinder, const struct pt_unwind_input *input,
		    struct pt_edges *ret);
