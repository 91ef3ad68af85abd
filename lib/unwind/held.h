/* Samples that wait for an object's tables. Copies of one thread's stack differ mostly near the
 * top, so they are kept in pieces, and equal pieces once. All zeroes is an empty set. */
#pragma once

#include "base/buf.h"
#include "base/table.h"
#include "perf/record.h"

struct pt_held_sample {
	uint32_t event, tid;
	uint64_t time_ns;
	struct pt_layout layout;
	struct pt_buf record; /* Without the stack. */
	PT_VEC(struct pt_held_piece *) pieces;
};

struct pt_held_slot {
	struct pt_held_key {
		uint64_t low, high;
	} key;
	struct pt_held_piece *piece;
};

struct pt_held {
	PT_VEC(struct pt_held_sample) samples;
	PT_TABLE(struct pt_held_slot) pieces;
	size_t own_bytes; /* Of what those two point to. */
};

/* Copies the sample. Returns 0 or -ENOMEM. */
int pt_held_add(struct pt_held *held, enum pt_arch arch, uint32_t event,
		const struct pt_layout *layout, const struct pt_sample *sample);

/* Returns -EAGAIN if the sample must go on waiting. */
typedef int pt_held_taker(void *context, uint32_t event, const struct pt_layout *layout,
			  const struct pt_sample *sample);

/* Offers them in their order. Behind one that goes on waiting, the rest of its thread's do too.
 * Returns 0 or the first failure. */
int pt_held_offer(struct pt_held *held, pt_held_taker *take, void *context);

size_t pt_held_bytes(const struct pt_held *held);
void pt_held_clear(struct pt_held *held);
