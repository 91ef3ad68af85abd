/* What a cgroup's path tells. */
#pragma once

#include <limits.h>

#include "base/util.h"

/* Each is empty where it does not apply. */
struct pt_cgroup_facts {
	char unit[NAME_MAX + 1];	/* The systemd unit. */
	char stable_unit[NAME_MAX + 1]; /* The same, but the slice for a transient scope. */
	char container[65];		/* Docker, containerd, CRI-O or Podman. */
	char pod_uid[37];
};

void pt_cgroup_parse(const char *path, struct pt_cgroup_facts *ret);
