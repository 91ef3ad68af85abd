/* A growable byte buffer. A failure sticks, so a writer checks `error` once, at the end.
 * All zeroes is an empty buffer with no limit. */
#pragma once

#include "base/util.h"

struct pt_buf {
	char *data; /* NULL, or `size` bytes and a NUL. */
	size_t size, capacity;
	size_t limit; /* The most it may hold, or 0. */
	int error;    /* 0, -ENOMEM, or -EFBIG past the limit. */
};

/* Appends `size` bytes for the caller to fill, or returns NULL. */
void *pt_buf_extend(struct pt_buf *buf, size_t size);
void pt_buf_add(struct pt_buf *buf, const void *data, size_t size);
void pt_buf_printf(struct pt_buf *buf, const char *format, ...) PT_PRINTF(2, 3);
/* Several times faster than printf, for replies of many rows. */
void pt_buf_add_decimal(struct pt_buf *buf, uint64_t value);
void pt_buf_add_hex(struct pt_buf *buf, uint64_t value);
/* Cuts it to `size` bytes and keeps the memory. */
void pt_buf_truncate(struct pt_buf *buf, size_t size);
void pt_buf_clear(struct pt_buf *buf);

static inline void pt_buf_add_text(struct pt_buf *buf, const char *text)
{
	pt_buf_add(buf, text, strlen(text));
}

static inline void pt_buf_add_char(struct pt_buf *buf, char c)
{
	pt_buf_add(buf, &c, 1);
}

static inline const char *pt_buf_text(const struct pt_buf *buf)
{
	return buf->data ? buf->data : "";
}
