/* The counts of one window, or of several that were merged. Rows are packed, as they are only ever
 * read in order; the same key may come more than once. */
#pragma once

#include "profile/batch.h"

struct pt_event_tally {
	uint32_t event;
	struct pt_tally tally;
};

struct pt_span {
	uint64_t first, last; /* Windows. */
	struct pt_buf stacks, branches;
	PT_VEC(struct pt_event_tally) tallies;
	uint64_t period;      /* Of the last stack row: most rows weigh that for each sample. */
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

/* Reads the rows of one of a span's buffers. Each begins with its IDs as they are in its key, so
 * that they can be changed in place. */
struct pt_unpacker {
	uint8_t *at, *end;
	uint8_t *row; /* The one last read. */
	uint64_t period;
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

#define PT_ROW_FLAG_BITS 3
#define PT_ROW_HAS_WEIGHT 4

PT_INLINE bool pt_unpack_stack(struct pt_unpacker *rows, struct pt_stack_count *ret)
{
	if (rows->at == rows->end)
		return false;
	rows->row = rows->at;
	memcpy(&ret->key, rows->at, 2 * sizeof(uint32_t));
	rows->at += 2 * sizeof(uint32_t);

	uint64_t word = pt_unpack_number(rows);
	ret->key.flags = word & (PT_STACK_TRUNCATED | PT_STACK_SHED);
	ret->samples = word >> PT_ROW_FLAG_BITS;
	if (word & PT_ROW_HAS_WEIGHT) {
		ret->weight = pt_unpack_number(rows);
		rows->period = ret->weight / pt_max(ret->samples, 1);
	} else {
		ret->weight = ret->samples * rows->period;
	}
	return true;
}

PT_INLINE bool pt_unpack_branch(struct pt_unpacker *rows, struct pt_branch_count *ret)
{
	if (rows->at == rows->end)
		return false;
	rows->row = rows->at;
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
