/* Reads DWARF's numbers from bytes. A failure sticks and ends the input, so callers check once. */
#pragma once

#include "base/util.h"

struct pt_cfi_reader {
	const uint8_t *at, *end;
	bool failed;
};

static inline bool pt_cfi_more(const struct pt_cfi_reader *reader)
{
	return reader->at < reader->end;
}

static inline void pt_cfi_fail(struct pt_cfi_reader *reader)
{
	reader->at = reader->end;
	reader->failed = true;
}

/* A reader of the next `size` bytes, which are skipped. */
static inline struct pt_cfi_reader pt_cfi_read_block(struct pt_cfi_reader *reader, uint64_t size)
{
	if (size > (size_t)(reader->end - reader->at)) {
		pt_cfi_fail(reader);
		return *reader;
	}
	reader->at += size;
	return (struct pt_cfi_reader){ reader->at - size, reader->at, false };
}

/* Of 1, 2, 4 or 8 bytes in this machine's order. */
static inline uint64_t pt_cfi_read_fixed(struct pt_cfi_reader *reader, size_t size)
{
	struct pt_cfi_reader bytes = pt_cfi_read_block(reader, size);
	uint64_t value = 0;

	if (bytes.failed)
		return 0;
	memcpy(&value, bytes.at, size);
	return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? value >> (64 - 8 * size) : value;
}

static inline uint8_t pt_cfi_read_byte(struct pt_cfi_reader *reader)
{
	return pt_cfi_read_fixed(reader, 1);
}

/* Signed values come in two's complement, so that arithmetic on nonsense only wraps. */
static inline uint64_t pt_cfi_read_leb(struct pt_cfi_reader *reader, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64;) {
		uint8_t byte = pt_cfi_read_byte(reader);

		value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
		if (!(byte & 0x80))
			return is_signed && (byte & 0x40) && shift < 64
				       ? value | UINT64_MAX << shift
				       : value;
	}
	pt_cfi_fail(reader);
	return 0;
}

static inline uint64_t pt_cfi_read_unsigned(struct pt_cfi_reader *reader)
{
	return pt_cfi_read_leb(reader, false);
}

static inline uint64_t pt_cfi_read_signed(struct pt_cfi_reader *reader)
{
	return pt_cfi_read_leb(reader, true);
}
