/* A fuzz target is one file that defines LLVMFuzzerTestOneInput. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "perf/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                                  \
	do {                                                                                \
		if (!(condition)) {                                                         \
			fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                            \
		}                                                                           \
	} while (0)

/* Splits off up to `size` bytes. */
static inline struct pt_bytes take_bytes(struct pt_bytes *input, size_t size)
{
	struct pt_bytes taken = { input->data, pt_min(size, input->size) };

	input->data += taken.size;
	input->size -= taken.size;
	return taken;
}

/* Past the end of the input come zeroes. */
#define take(input, type)                                                 \
	({                                                                \
		struct pt_bytes bytes_ = take_bytes(input, sizeof(type)); \
		type value_;                                              \
		memset(&value_, 0, sizeof(value_));                       \
		memcpy(&value_, bytes_.data, bytes_.size);                \
		value_;                                                   \
	})

/* Aligned, and of the exact size, so that a sanitizer sees a read past its end. */
static inline void *copy_of(struct pt_bytes bytes)
{
	void *copy = malloc(bytes.size ?: 1);

	require(copy);
	return memcpy(copy, bytes.data, bytes.size);
}

static inline char *text_of(struct pt_bytes bytes)
{
	char *text = strndup((const char *)bytes.data, bytes.size);

	require(text);
	return text;
}

static inline int file_of(struct pt_bytes bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(fd >= 0 && pt_write_all(fd, bytes.data, bytes.size) == 0);
	require(lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}
