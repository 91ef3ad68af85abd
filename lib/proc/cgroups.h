/* The paths of cgroups, by ID. The kernel reports no removal, so a cgroup is gone once a scan has
 * missed it. All zeroes is an empty set. */
#pragma once

#include "base/table.h"

struct pt_cgroups {
	PT_TABLE(struct pt_known_cgroup) known;
	size_t path_bytes;
	uint64_t gone_ns; /* When some that are still here were missed, or 0. */
	bool any_seen;	  /* Since the scan began. One that lists none says nothing of them. */
};

/* Returns 0 or -ENOMEM. */
int pt_cgroups_add(struct pt_cgroups *cgroups, uint64_t id, const char *path);
const char *pt_cgroups_path(const struct pt_cgroups *cgroups, uint64_t id);

void pt_cgroups_begin_scan(struct pt_cgroups *cgroups);
void pt_cgroups_end_scan(struct pt_cgroups *cgroups, uint64_t time_ns);

/* Frees those that were gone by that time. */
void pt_cgroups_forget(struct pt_cgroups *cgroups, uint64_t time_ns);

size_t pt_cgroups_bytes(const struct pt_cgroups *cgroups);
void pt_cgroups_clear(struct pt_cgroups *cgroups);
