/* Cuts the data of a recording into records: aligned, decompressed, and without the payloads that
 * trail some of them. All zeroes is a framer with no input. */
#pragma once

#include "perf/file.h"
#include "perf/record.h"

struct pt_span {
	const uint8_t *pos, *end;
	uint64_t skip; /* What is left of a payload. */
};

struct pt_framer {
	struct pt_span input; /* The caller sets `pos` and `end`, and keeps what lies between. */
	bool inflating;	      /* A compressed record has more to give. */
	struct pt_inflater *inflater;
	uint64_t aligned[PT_RECORD_MAX_BYTES / 8];
};

int pt_framer_next_slowly(struct pt_framer *framer, const struct perf_event_header **ret);

/* Returns 1 and a record that is valid until the next call, 0 if the input holds no whole record,
 * -EBADMSG if nothing further can be read, or -ENOMEM. */
PT_INLINE int pt_framer_next(struct pt_framer *framer, const struct perf_event_header **ret)
{
	struct pt_span *input = &framer->input;

	if (pt_likely(!framer->inflating && !input->skip && (uintptr_t)input->pos % 8 == 0 &&
		      input->end - input->pos >= PT_RECORD_MAX_BYTES)) {
		const struct perf_event_header *record = (const void *)input->pos;

		if (pt_likely(record->type < PT_RECORD_FIRST_OF_PERF &&
			      record->size >= sizeof(*record))) {
			input->pos += record->size;
			*ret = record;
			return 1;
		}
	}
	return pt_framer_next_slowly(framer, ret);
}

/* After a 0: whether the input ends inside a record. */
bool pt_framer_is_midway(const struct pt_framer *framer);

void pt_framer_clear(struct pt_framer *framer);
