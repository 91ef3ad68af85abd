/* Follows the targets without tracing them: which threads use the CPU, and what they map. */
#pragma once

#include "base/error.h"
#include "perf/record.h"

/* A thread has used another period of CPU time in user mode. */
struct pt_tick {
	uint32_t pid, tid;
	uint64_t time_ns, cgroup;
};

struct pt_watch_sink {
	void (*tick)(struct pt_watch_sink *sink, const struct pt_tick *tick);
	void (*sideband)(struct pt_watch_sink *sink, const struct pt_sideband *sideband);
};

struct pt_watch;

int pt_watch_new(uint64_t period_ns, struct pt_watch **ret, struct pt_error *err);
void pt_watch_free(struct pt_watch *watch);
PT_DEFINE_AUTO(pt_watch);

/* Adds a process's threads, and the threads and children that they go on to create. */
int pt_watch_add_process(struct pt_watch *watch, uint32_t pid, bool from_exec,
			 struct pt_error *err);
int pt_watch_add_cgroup(struct pt_watch *watch, int folder_fd, struct pt_error *err);

/* Is readable when there is news, until it has been polled. */
int pt_watch_fd(const struct pt_watch *watch);
/* Hands over all there is, in no order and without a system call. */
void pt_watch_drain(struct pt_watch *watch, struct pt_watch_sink *sink);
