/* Reads the 64-bit words of a record, so that the bounds check lives in one place. An overrun
 * yields zeroes and sticks, so a decoder checks `bad` once, at the end. */
#pragma once

#include "perf/record.h"

struct pt_cursor {
	const uint64_t *pos, *end;
	bool bad;
};

/* Two 32-bit fields that share a word, in memory order. */
union pt_halves {
	uint64_t word;
	struct {
		uint32_t first, second;
	};
};

/* Starts after the header. */
PT_INLINE struct pt_cursor pt_cursor_of(const struct perf_event_header *record)
{
	const uint64_t *body = (const void *)(record + 1);

	if (pt_unlikely(record->size < sizeof(*record) || record->size % 8))
		return (struct pt_cursor){ body, body, .bad = true };
	return (struct pt_cursor){ body, body + record->size / 8 - 1 };
}

PT_INLINE size_t pt_cursor_left(const struct pt_cursor *cur)
{
	return cur->end - cur->pos;
}

/* Claims `n` items of `words` words each, or returns NULL and stays put. */
PT_INLINE const void *pt_cursor_take(struct pt_cursor *cur, uint64_t n, size_t words)
{
	const uint64_t *start = cur->pos;

	/* The record supplies n, so n * words alone could wrap. */
	if (pt_unlikely(n > PT_RECORD_MAX_BYTES || n * words > pt_cursor_left(cur))) {
		cur->bad = true;
		return NULL;
	}
	cur->pos += n * words;
	return start;
}

PT_INLINE uint64_t pt_cursor_word(struct pt_cursor *cur)
{
	if (pt_likely(cur->pos < cur->end))
		return *cur->pos++;
	cur->bad = true;
	return 0;
}

PT_INLINE uint64_t pt_cursor_word_if(struct pt_cursor *cur, bool present)
{
	return present ? pt_cursor_word(cur) : 0;
}

PT_INLINE void pt_cursor_halves(struct pt_cursor *cur, uint32_t *first, uint32_t *second)
{
	union pt_halves halves = { pt_cursor_word(cur) };

	*first = halves.first;
	*second = halves.second;
}

PT_INLINE struct pt_bytes pt_cursor_bytes(struct pt_cursor *cur, uint64_t size)
{
	const uint8_t *data = pt_cursor_take(cur, size % 8 ? UINT64_MAX : size / 8, 1);

	return (struct pt_bytes){ data, data ? size : 0 };
}

PT_INLINE struct pt_chain pt_cursor_chain(struct pt_cursor *cur)
{
	uint64_t depth = pt_cursor_word(cur);
	const uint64_t *ips = pt_cursor_take(cur, depth, 1);

	return (struct pt_chain){ ips, ips ? depth : 0 };
}

/* Claims all that is left, which must hold a NUL. */
PT_INLINE const char *pt_cursor_text(struct pt_cursor *cur)
{
	struct pt_bytes text = pt_cursor_bytes(cur, pt_cursor_left(cur) * 8);

	if (text.size && memchr(text.data, 0, text.size))
		return (const char *)text.data;
	cur->bad = true;
	return "";
}
