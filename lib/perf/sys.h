/* All that perftap asks of the kernel about perf events and CPUs. Tests link a fake kernel in
 * place of sys.c. Failures are -errno. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "perf/abi.h"

/* What read() gives with TOTAL_TIME_ENABLED, TOTAL_TIME_RUNNING and LOST. */
struct pt_counter {
	uint64_t value, enabled_ns, running_ns, lost;
};

/* Returns a descriptor, which can be polled, passed to another process and closed. */
int pt_sys_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);
int pt_sys_event_ioctl(int fd, unsigned long request, unsigned long arg);
int pt_sys_event_read(int fd, struct pt_counter *ret);
int pt_sys_event_map(int fd, size_t bytes, void **ret);
void pt_sys_event_unmap(void *map, size_t bytes);

/* Appends a file of /sys or /proc that describes the machine, less its last newline. */
int pt_sys_read(const char *path, struct pt_buf *out);
/* Appends the names in such a folder, each with its NUL. */
int pt_sys_list(const char *path, struct pt_buf *out);
