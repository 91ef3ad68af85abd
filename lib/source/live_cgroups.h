/* The reader's own looks at cgroups, whose file system cannot hang. */
#pragma once

#include <limits.h>

#include "base/util.h"

/* The kernel's records give a cgroup's path from the host's root, but in a container a scan and the
 * user know it from the container's. All zeroes is a view that has learnt nothing yet. */
struct pt_cgroup_view {
	bool known;
	char root[PATH_MAX]; /* The host's path of our root; empty if they are the same. */
};

/* The path as it is seen here: a tail of `host_path`, or all of it for a cgroup outside. */
const char *pt_cgroup_view_path(struct pt_cgroup_view *view, uint64_t id, const char *host_path);

/* Returns the ID of the cgroup that a spec names, or 0 while there is none. The inotify descriptor
 * `*watch`, which is made if it is -1, becomes readable when that cgroup may have been made anew.
 */
uint64_t pt_cgroup_watch(int *watch, const char *path);
