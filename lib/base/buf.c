#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/vec.h"

void *pt_buf_extend(struct pt_buf *buf, size_t size)
{
	if (!buf->error && buf->limit && size > buf->limit - buf->size)
		buf->error = -EFBIG;
	if (!buf->error && size >= buf->capacity - buf->size)
		buf->error = pt_vec_grow(&buf->data, &buf->capacity, buf->size + size + 64, 1);
	if (buf->error)
		return NULL;

	char *start = buf->data + buf->size;
	buf->size += size;
	start[size] = '\0';
	return start;
}

void pt_buf_add(struct pt_buf *buf, const void *data, size_t size)
{
	void *start = pt_buf_extend(buf, size);
	if (start && size)
		memcpy(start, data, size);
}

void pt_buf_printf(struct pt_buf *buf, const char *format, ...)
{
	va_list args, again;

	va_start(args, format);
	va_copy(again, args);
	int length = vsnprintf(NULL, 0, format, args);
	char *start = length < 0 ? NULL : pt_buf_extend(buf, length);
	if (start)
		vsnprintf(start, (size_t)length + 1, format, again);
	va_end(again);
	va_end(args);
}

PT_INLINE void add_number(struct pt_buf *buf, uint64_t value, unsigned base)
{
	char digits[20];
	size_t at = sizeof(digits);

	do {
		digits[--at] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	pt_buf_add(buf, digits + at, sizeof(digits) - at);
}

void pt_buf_add_decimal(struct pt_buf *buf, uint64_t value)
{
	add_number(buf, value, 10);
}

void pt_buf_add_hex(struct pt_buf *buf, uint64_t value)
{
	add_number(buf, value, 16);
}

void pt_buf_truncate(struct pt_buf *buf, size_t size)
{
	if (size < buf->size) {
		buf->size = size;
		buf->data[size] = '\0';
	}
}

void pt_buf_clear(struct pt_buf *buf)
{
	free(buf->data);
	*buf = (struct pt_buf){ 0 };
}
