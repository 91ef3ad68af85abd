/* From a spec to open perf events. This runs in the opener, which has the privileges. */
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include "base/buf.h"
#include "event/event.h"

#define PT_CGROUP_MOUNT "/sys/fs/cgroup"

/* The root of cgroup v2, whose inode numbers samples carry. Beside v1 it is mounted lower down. */
static inline const char *pt_cgroup_root(void)
{
	bool beside_v1 = access(PT_CGROUP_MOUNT "/unified/cgroup.controllers", F_OK) == 0;
	return beside_v1 ? PT_CGROUP_MOUNT "/unified" : PT_CGROUP_MOUNT;
}

/* Appends the folder that a spec's cgroup stands for. */
static inline void pt_cgroup_folder(const char *path, struct pt_buf *out)
{
	if (pt_skip_prefix(path, PT_CGROUP_MOUNT "/"))
		pt_buf_add_text(out, path);
	else
		pt_buf_printf(out, "%s/%s", pt_cgroup_root(), path + strspn(path, "/"));
}

struct pt_opened {
	int fd; /* Disabled. */
	/* On a hybrid machine the attr differs between CPUs, and so may the layout. */
	struct pt_event event;
};

/* What has been learnt of one spec: its resolved source and the request that was granted. */
struct pt_plan;

/* `pid` is -1 for the whole machine, or a process that has yet to call exec: the event then covers
 * it and its children from that call on, unless it is granted without `inherit`: then it covers the
 * whole machine. Returns 0 or -ENOMEM. */
int pt_plan_new(const struct pt_spec *spec, pid_t pid, struct pt_plan **ret);
void pt_plan_free(struct pt_plan *plan);
PT_DEFINE_AUTO(pt_plan);

/* Opens the event on one CPU, stepping down from the richest request on refusal. Every event has
 * IDENTIFIER, sample_id_all, CLOCK_MONOTONIC and the read_format TOTAL_TIME_ENABLED,
 * TOTAL_TIME_RUNNING and LOST. Returns 1, or 0 if the event does not apply to that CPU, or -errno
 * with the cause and the cure in `err` and `ret->event` unavailable. -EINVAL is for a wrong spec
 * only, -ENODEV for an offline CPU only. */
int pt_plan_open(struct pt_plan *plan, unsigned cpu, struct pt_opened *ret, struct pt_error *err);

/* Whether it probes a file that has since been replaced or rewritten. */
bool pt_plan_is_outdated(const struct pt_plan *plan);

/* Opens the dummy event that owns a CPU's ring and alone carries its sideband. The ring wakes its
 * reader when it holds `watermark_bytes`. Returns 1 or -errno, as above. */
int pt_sideband_open(pid_t pid, unsigned cpu, uint32_t watermark_bytes, struct pt_opened *ret,
		     struct pt_error *err);

/* Appends an event's outcome, attr and branch capabilities as lines for people. */
void pt_event_describe(const struct pt_event *event, struct pt_buf *out);
