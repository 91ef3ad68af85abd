/* What a JIT's /tmp/perf-PID.map says, within a bound. All zeroes is an empty map. No locking. */
#pragma once

#include "base/vec.h"

struct pt_jit_function {
	uint64_t start, end;
	uint64_t age; /* Where its line is in the file: later lines have higher ones. */
	char *name;
	bool wanted; /* It has been looked up. */
};

struct pt_jit_range {
	uint64_t start, end;
};

struct pt_jit_map {
	PT_VEC(struct pt_jit_function) functions; /* Sorted, and none overlap. */
	uint64_t read_bytes;
	size_t bytes;
};

/* Adds the whole lines of `text`, which continues the file at `read_bytes`, and advances that. A
 * line replaces all that it overlaps, and one that makes no sense is skipped. 0 or -ENOMEM. */
int pt_jit_map_add(struct pt_jit_map *map, const char *text, size_t size);

/* Forgets functions until it fits: the oldest first, but those in sampled ranges only after the
 * rest, and last those that were looked up. */
void pt_jit_map_trim(struct pt_jit_map *map, size_t max_bytes, const struct pt_jit_range *sampled,
		     size_t n_sampled);

/* The function that holds the address, or NULL. */
const struct pt_jit_function *pt_jit_map_find(struct pt_jit_map *map, uint64_t address);

void pt_jit_map_clear(struct pt_jit_map *map);
