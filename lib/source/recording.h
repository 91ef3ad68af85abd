/* A perf.data file or pipe as a source. Build IDs from its header are filled into its MMAP records,
 * and a recording without clock data starts at the Unix epoch. */
#pragma once

#include "source/source.h"

/* `path` may be "-" for standard input. A pipe is waited for until it has described its events. */
int pt_recording_open(const char *path, struct pt_source **ret, struct pt_error *err);

/* The same from a descriptor, which stays the caller's. `name` is for messages. */
int pt_recording_open_fd(const char *name, int fd, struct pt_source **ret, struct pt_error *err);
