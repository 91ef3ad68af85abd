#include "event/event.h"

#include <stdio.h>

#include "base/clock.h"

static enum pt_call_graph call_graph_of(const struct perf_event_attr *attr)
{
	const uint64_t stack_copy = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

	if ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	    (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		return PT_CALL_GRAPH_LBR;
	if ((attr->sample_type & stack_copy) == stack_copy)
		return PT_CALL_GRAPH_AUTO;
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? PT_CALL_GRAPH_FP : PT_CALL_GRAPH_NO;
}

void pt_event_init(struct pt_event *event, const char *name, const struct perf_event_attr *attr)
{
	memset(event, 0, sizeof(*event));
	snprintf(event->name, sizeof(event->name), "%s", name);
	event->attr = *attr;
	pt_layout_init(&event->layout, attr);
	event->call_graph = call_graph_of(attr);
	event->max_stack = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
	event->timer = pt_attr_is_timer(attr);

	/* The kernel turns a timer's frequency into a fixed period. */
	if (event->timer && attr->freq && attr->sample_freq)
		event->layout.period = PT_NS_PER_S / attr->sample_freq;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_NO_FLAGS)
		event->branch_caps.mispredicts = PT_GRANTED_NO;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_NO_CYCLES)
		event->branch_caps.cycles = PT_GRANTED_NO;
}
