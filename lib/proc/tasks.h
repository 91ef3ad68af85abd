/* Threads, address spaces and cgroups, with their recent past: sideband runs ahead of samples, so
 * everything is looked up by time. Only the reader's thread uses this. */
#pragma once

#include "symbol/object.h"

struct pt_space; /* One program's mappings. */

/* A thread over a span of time in which none of this changed. */
struct pt_task {
	uint64_t serial; /* Never reused, and differs whenever another member does. */
	uint32_t pid, tid;
	const char *comm;	/* "swapper" for the idle task, ":TID" if unnamed. */
	const char *process;	/* The main thread's name. */
	struct pt_space *space; /* NULL if nothing is known to be mapped. */
};

struct pt_tasks;

int pt_tasks_new(struct pt_objects *objects, struct pt_tasks **ret);
void pt_tasks_free(struct pt_tasks *tasks);
PT_DEFINE_AUTO(pt_tasks);

/* Takes any sideband, the kernel's mappings included. Returns 0 or -ENOMEM. */
int pt_tasks_apply(struct pt_tasks *tasks, const struct pt_sideband *sideband);

/* The thread as it was at that time, valid until the next call here. NULL without memory. */
const struct pt_task *pt_tasks_find(struct pt_tasks *tasks, uint32_t pid, uint32_t tid,
				    uint64_t time_ns);

/* As above, for a sample. A thread outside perftap's pid namespace has no IDs, names or space. */
const struct pt_task *pt_tasks_find_sampled(struct pt_tasks *tasks, const struct pt_event *event,
					    const struct pt_sample *sample);

/* Whether that thread is known and, as far as sideband tells, has not exited. */
bool pt_tasks_alive(struct pt_tasks *tasks, uint32_t tid);

/* A cgroup's path from the root, such as "/system.slice/a.service", or NULL. */
const char *pt_tasks_cgroup(struct pt_tasks *tasks, uint64_t id);

/* No lookup will ask about a time before this: frees what ended earlier, after a grace period.
 * The cost follows what is freed, so it can be called on every pass. */
void pt_tasks_forget(struct pt_tasks *tasks, uint64_t before_ns);

size_t pt_tasks_bytes(const struct pt_tasks *tasks);
