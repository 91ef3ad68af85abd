/* The counts of one window, or of several that were merged. Rows are packed, as they are only ever
 * read in order; the same key may come more than once. */
#pragma once

#include "profile/batch.h"

struct pt_event_tally {
	uint32_t event;
	struct pt_tally tally;
};

/* A stack row is packed as its differences from the one before. */
struct pt_packing {
	uint32_t who, stack;
	uint64_t period; /* Most rows weigh this for each sample. */
};

struct pt_span {
	uint64_t first, last; /* Windows. */
	struct pt_buf stacks, branches;
	PT_VEC(struct pt_event_tally) tallies;
	struct pt_packing packing;
	size_t compact_bytes; /* Its size when no key came twice. */
	unsigned level;	      /* Of shedding: see shed.h. */
};

/* A failure sticks to the buffer. */
void pt_span_add_stack(struct pt_span *span, const struct pt_stack_count *row);
void pt_span_add_branch(struct pt_span *span, const struct pt_branch_count *row);

int pt_span_add_tally(struct pt_span *span, uint32_t event, const struct pt_tally *tally);
/* Adds another span's rows and tallies. Returns 0 or -ENOMEM. */
int pt_span_add_span(struct pt_span *span, const struct pt_span *other);
/* Never NULL. */
const struct pt_tally *pt_span_tally(const struct pt_span *span, uint32_t event);

/* Gives back the room that was kept for more rows. */
void pt_span_shrink(struct pt_span *span);
size_t pt_span_bytes(const struct pt_span *span);
void pt_span_clear(struct pt_span *span);

/* Replaces IDs by those in the two maps, which keep their order and raise none. Cannot fail. */
void pt_span_renumber(struct pt_span *span, const uint32_t *contexts, const uint32_t *nodes);

/* Reads the rows of one of a span's buffers. */
struct pt_unpacker {
	uint8_t *at, *end;
	struct pt_packing last;
};

static inline struct pt_unpacker pt_unpack(const struct pt_buf *rows)
{
	uint8_t *start = (uint8_t *)rows->data;

	return (struct pt_unpacker){ .at = start, .end = start ? start + rows->size : NULL };
}

PT_INLINE uint64_t pt_unpack_number(struct pt_unpacker *rows)
{
	uint64_t value = *rows->at & 0x7f;

	for (unsigned shift = 7; *rows->at++ & 0x80; shift += 7)
		value |= (uint64_t)(*rows->at & 0x7f) << shift;
	return value;
}

#define PT_ROW_HAS_WEIGHT 4
#define PT_ROW_HAS_WHO 8
#define PT_ROW_FLAG_BITS 4

PT_INLINE bool pt_unpack_stack(struct pt_unpacker *rows, struct pt_stack_count *ret)
{
	struct pt_packing *last = &rows->last;

	if (rows->at == rows->end)
		return false;

	uint64_t word = pt_unpack_number(rows), step = pt_unpack_number(rows);
	last->stack += (step >> 1) ^ -(step & 1);
	if (word & PT_ROW_HAS_WHO)
		last->who = pt_unpack_number(rows);
	ret->key = (struct pt_stack_key){ last->who, last->stack,
					  word & (PT_STACK_TRUNCATED | PT_STACK_SHED) };
	ret->samples = word >> PT_ROW_FLAG_BITS;
	if (word & PT_ROW_HAS_WEIGHT) {
		ret->weight = pt_unpack_number(rows);
		last->period = ret->weight / pt_max(ret->samples, 1);
	} else {
		ret->weight = ret->samples * last->period;
	}
	return true;
}

PT_INLINE bool pt_unpack_branch(struct pt_unpacker *rows, struct pt_branch_count *ret)
{
	if (rows->at == rows->end)
		return false;
	memcpy(&ret->key.who, rows->at, sizeof(uint32_t));
	memcpy(&ret->key.from, rows->at + sizeof(uint32_t), sizeof(pt_frame));
	rows->at += sizeof(uint32_t) + sizeof(pt_frame);

	ret->key.type = *rows->at++;
	ret->key.to = ret->key.from ^ pt_unpack_number(rows);
	uint64_t run = pt_unpack_number(rows);
	ret->key.next = run ? ret->key.to + run - 1 : PT_NO_FRAME;
	ret->count = pt_unpack_number(rows);
	ret->mispredicted = pt_unpack_number(rows);
	ret->cycles = pt_unpack_number(rows);
	ret->run_cycles = pt_unpack_number(rows);
	return true;
}
