/* Anonymous mappings, and their process's JIT map. Nothing waits for a map: it is read behind the
 * samples, and names are looked up when somebody asks. */
#pragma once

#include "symbol/jitmap.h"
#include "symbol/registry.h"

int pt_jit_place(struct pt_objects *objects, const struct pt_sideband *mmap, uint64_t image,
		 struct pt_entry **ret);
void pt_jit_unplace(struct pt_jit *jit);
void pt_jit_sampled(const struct pt_placement *placement, const struct pt_witness *witness);

/* Appends the function's name unless `name` is NULL. */
bool pt_jit_find(struct pt_jit *jit, uint64_t address, struct pt_jit_range *ret,
		 struct pt_buf *name);
void pt_jit_unref(struct pt_jit *jit); /* Accepts NULL. */
