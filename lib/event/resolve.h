/* Looks up on this machine the names in an event's source and cgroup. A name that the machine does
 * not know is -ENOENT. */
#pragma once

#include "config/trigger.h"
#include "event/probe.h"
#include "perf/abi.h"

/* The part of an attr that says what is counted. */
struct pt_target {
	uint32_t type;
	uint64_t config, config1, config2;
	struct pt_probe probe;
};

/* The caller closes `ret->probe.file`. */
int pt_target_resolve(const struct pt_trigger *trigger, const char *source, struct pt_target *ret,
		      struct pt_error *err);

/* Returns a descriptor for PERF_FLAG_PID_CGROUP, or -errno. */
int pt_cgroup_open(const char *path, struct pt_error *err);
