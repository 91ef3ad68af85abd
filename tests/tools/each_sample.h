/* Replays a recording through the tasks and an unwinder, for tools that print what comes out. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "source/recording.h"
#include "unwind/unwind.h"

struct replay {
	struct pt_sink sink;
	struct pt_source *source;
	struct pt_objects *objects;
	struct pt_tasks *tasks;
	struct pt_unwinder *unwinder;
	int (*print)(struct replay *replay, struct pt_unwind_input *input);
};

static int take_sideband(struct pt_sink *sink, const struct pt_sideband *sideband)
{
	return pt_tasks_apply(pt_container_of(sink, struct replay, sink)->tasks, sideband);
}

static int take_sample(struct pt_sink *sink, uint32_t event, const struct pt_layout *layout,
		       const struct pt_sample *sample)
{
	struct replay *replay = pt_container_of(sink, struct replay, sink);
	struct pt_unwind_input input = {
		.event_id = event,
		.event = &replay->source->events.items[event],
		.layout = layout,
		.sample = sample,
		.task = pt_tasks_find(replay->tasks, sample->pid, sample->tid, sample->time_ns),
	};

	return input.task ? replay->print(replay, &input) : -ENOMEM;
}

static int ignore_loss(struct pt_sink *sink, uint32_t event, uint64_t time_ns, uint64_t count)
{
	return 0;
}

static int ignore_advance(struct pt_sink *sink, uint64_t time_ns)
{
	return 0;
}

/* The caller sets `source`, `objects` and `print`. */
static int each_sample(struct replay *replay, struct pt_error *err)
{
	PT_AUTO(pt_tasks) tasks = NULL;
	PT_AUTO(pt_unwinder) unwinder = NULL;
	int rc;

	if (pt_tasks_new(replay->objects, &tasks) < 0 ||
	    pt_unwinder_new(replay->objects, replay->source, &unwinder) < 0)
		return pt_fail_memory(err);

	replay->sink = (struct pt_sink){ take_sideband, take_sample, ignore_loss, ignore_advance };
	replay->tasks = tasks;
	replay->unwinder = unwinder;
	while ((rc = pt_source_pump(replay->source, &replay->sink, 0, -1, err)) > 0)
		;
	return rc;
}
