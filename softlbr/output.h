/* Where runs go: a perf.data file or pipe, or the daemon's feed. Any call may block for a while,
 * so none is made while a target is stopped. */
#pragma once

#include "softlbr/emulator.h"
#include "softlbr/maps.h"
#include "softlbr/watch.h"

struct pt_output;

/* A path of "-" is standard output. The path must outlive the output. */
int pt_output_new(const char *path, bool feed, size_t depth, struct pt_output **ret,
		  struct pt_error *err);
void pt_output_free(struct pt_output *output);
PT_DEFINE_AUTO(pt_output);

/* False while the daemon is away; now and then it tries to connect again. */
bool pt_output_is_ready(struct pt_output *output);

/* These two describe the targets to a file's reader; the daemon knows them already. A failure
 * sticks, and shows with the next run. A new process replaces any that had its ID. */
void pt_output_thread(struct pt_output *output, uint32_t pid, uint32_t tid, bool new_process,
		      uint64_t time_ns);
void pt_output_code(struct pt_output *output, uint32_t pid, const struct pt_maps *maps,
		    const struct pt_mmap *map, uint64_t time_ns);

/* Returns 1, or 0 if the daemon did not take it, or -errno. */
int pt_output_run(struct pt_output *output, const struct pt_tick *tick, uint64_t cpu_ns,
		  const struct pt_run *run, struct pt_error *err);
int pt_output_finish(struct pt_output *output, struct pt_error *err);
