/* One event as the rest of perftap sees it, live or recorded. A plain value. */
#pragma once

#include "config/config.h"
#include "perf/record.h"

enum pt_event_state {
	PT_EVENT_RUNNING,
	PT_EVENT_UNAVAILABLE, /* It could not open: see `reason`. */
	PT_EVENT_STOPPED,     /* A reload removed it; its history remains. */
};

enum pt_granted {
	PT_GRANTED_UNKNOWN,
	PT_GRANTED_NO,
	PT_GRANTED_YES,
};

/* What the hardware gives of a branch stack. */
struct pt_branch_caps {
	uint32_t depth; /* 0 if unknown. */
	enum pt_granted mispredicts, cycles, types;
	bool hw_index_usable; /* It is a slot of a ring of `depth` entries. */
};

struct pt_event {
	char name[512];
	char reason[768];
	enum pt_event_state state;
	struct perf_event_attr attr; /* As granted; if unavailable, as last asked for. */
	struct pt_layout layout;
	enum pt_call_graph call_graph;
	struct pt_branch_caps branch_caps;
	uint32_t max_stack; /* The most frames that a callchain holds. */
	bool timer;	    /* Its weight is in nanoseconds. */
	bool emulated;

	/* Running totals, kept by the source. */
	uint64_t lost; /* Live only: a recording knows its losses by ring, not by event. */
	uint64_t throttled;
	uint64_t enabled_ns, running_ns; /* They differ under multiplexing; 0 if unknown. */
};

/* Zeroes `event` and fills in all that follows from `attr`. */
void pt_event_init(struct pt_event *event, const char *name, const struct perf_event_attr *attr);

static inline bool pt_attr_is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Whether its branch stacks are a history of branches, rather than a call stack or absent. */
static inline bool pt_event_has_branches(const struct pt_event *event)
{
	return (event->layout.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       !(event->layout.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* Whether the code between two of its branch entries ran straight: no branch was filtered out. */
static inline bool pt_event_has_runs(const struct pt_event *event)
{
	const uint64_t filters = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
				 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_ABORT_TX |
				 PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX |
				 PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP |
				 PERF_SAMPLE_BRANCH_CALL;
	uint64_t type = event->layout.branch_sample_type;

	return pt_event_has_branches(event) &&
	       ((type & PERF_SAMPLE_BRANCH_ANY) || !(type & filters));
}
