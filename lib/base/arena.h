/* Memory that is freed all at once. All zeroes is an empty arena. */
#pragma once

#include "base/util.h"

struct pt_arena {
	struct pt_arena_block *newest;
	size_t left;  /* In the newest block. */
	size_t bytes; /* In all blocks. */
};

/* Uninitialised, aligned to 8, and in place until the arena is cleared. NULL without memory. */
void *pt_arena_alloc(struct pt_arena *arena, size_t size);
/* A copy with a NUL after it. */
void *pt_arena_copy(struct pt_arena *arena, const void *data, size_t size);
void pt_arena_clear(struct pt_arena *arena);
