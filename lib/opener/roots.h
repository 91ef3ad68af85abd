/* The root folders under which a process's files may be found, also once it is gone. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* Longer than samples wait to be read; short, because a kept root pins its file system. */
#define PT_ROOTS_KEEP_NS (15 * PT_NS_PER_S)

/* Returns a descriptor, which ends the search, or -errno. */
typedef int pt_root_visitor(int root, void *context);

/* Opens the root of a running thread, and keeps it for others of its cgroup. Or -errno. */
int pt_roots_open(uint32_t tid, uint64_t cgroup);

/* Tries the thread's own root, those kept for its cgroup, those of the cgroup's present members,
 * and the host's. Any but the first may be a stranger's: the visitor checks what it finds.
 * Returns its descriptor, or its first failure other than -ENOENT. */
int pt_roots_search(uint32_t tid, uint64_t cgroup, pt_root_visitor *visit, void *context);

void pt_roots_expire(void);
