/* A perf.data file or pipe as a source. Build IDs from its header are filled into its MMAP records,
 * and a recording without clock data starts at the Unix epoch. */
#pragma once

#include "source/source.h"

/* `path` may be "-" for standard input. */
int pt_recording_open(const char *path, struct pt_source **ret, struct pt_error *err);
