/* Says why the kernel refused an event, and what to do about it. */
#pragma once

#include <sys/types.h>

#include "config/trigger.h"
#include "event/pmu.h"

struct pt_refusal {
	int code; /* -errno */
	const struct perf_event_attr *attr;
	const struct pt_trigger *trigger; /* NULL for the sideband. */
	const struct pt_pmu *pmu;
	pid_t pid;
	unsigned cpu;
	bool opens_without_branches;
	bool opens_with_any_branch;
};

/* Fills `err`. Returns -ENODEV if the CPU is offline, and otherwise neither that nor -EINVAL. */
int pt_refusal_explain(const struct pt_refusal *refusal, struct pt_error *err);
