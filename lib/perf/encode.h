/* The decoder's inverse. Each appends one record; a failure sticks to `out`, and a record too large
 * for its header is -EFBIG. Raw data, stacks and AUX data are padded with zeroes. */
#pragma once

#include "base/buf.h"
#include "perf/record.h"

void pt_sample_encode(const struct pt_layout *layout, const struct pt_sample *sample,
		      struct pt_buf *out);
/* An MMAP2 carries its build ID if it has one, whatever `misc` says. */
void pt_sideband_encode(const struct pt_layout *layout, const struct pt_sideband *sideband,
			struct pt_buf *out);

/* For other records: the first returns where the record starts, and the second fills in its size.
 */
size_t pt_record_begin(struct pt_buf *out, uint32_t type, uint16_t misc);
void pt_record_end(struct pt_buf *out, size_t start);

static inline void pt_encode_u32(struct pt_buf *out, uint32_t value)
{
	pt_buf_add(out, &value, sizeof(value));
}

static inline void pt_encode_u64(struct pt_buf *out, uint64_t value)
{
	pt_buf_add(out, &value, sizeof(value));
}

/* Appends `size` bytes, and zeroes up to `padded_size`. */
void pt_encode_padded(struct pt_buf *out, const void *data, size_t size, size_t padded_size);
