/* What was there before sampling began, or went unreported, as the records the kernel would have
 * sent: CGROUP, COMM and MMAP2 of pt_scan_layout, each with the time at which it was read. */
#pragma once

#include <dirent.h>
#include <fts.h>

#include "base/buf.h"
#include "base/error.h"

/* All zeroes is a scan that is not under way. */
struct pt_scan {
	/* Holds for one scan. A command that has yet to call exec brings all its own sideband. */
	bool skip_processes;
	FTS *cgroups;
	size_t cgroup_root_length;
	DIR *processes, *threads;
	uint32_t pid;	/* Whose `threads` are being read. */
	bool maps_read; /* Of that process. */
	struct pt_buf text;
	int error;
};

void pt_scan_start(struct pt_scan *scan);
/* Appends a few milliseconds' worth of records. Returns 1 if more follow, or 0, or -errno. */
int pt_scan_step(struct pt_scan *scan, struct pt_buf *out, struct pt_error *err);
void pt_scan_clear(struct pt_scan *scan);
