/* What an ELF file's first pages say: enough to tell which build it is and where its code loads.
 * Privileged code reads this much and no more; sections are the indexer's business. */
#pragma once

#include "base/util.h"
#include "perf/abi.h"

#define PT_OUTLINE_MAX_SEGMENTS 32

struct pt_segment {
	uint64_t offset, address, size; /* The size in the file. */
	uint64_t executable;
};

struct pt_outline {
	struct pt_build_id build_id;
	uint32_t n_segments;
	struct pt_segment segments[PT_OUTLINE_MAX_SEGMENTS]; /* The first PT_LOAD headers. */
};

/* Returns 0, or -ENOEXEC for anything but ELF in this machine's byte order. */
int pt_outline_read(int fd, struct pt_outline *ret);

/* Both return false outside every segment. */
bool pt_outline_address(const struct pt_outline *outline, uint64_t offset, uint64_t *ret);
bool pt_outline_offset(const struct pt_outline *outline, uint64_t address, uint64_t *ret);

/* Looks through ELF notes, which are aligned to `align` bytes. */
bool pt_build_id_find(const void *notes, size_t size, size_t align, struct pt_build_id *ret);

/* The size without trailing zeroes, with which old recordings pad a short ID. */
size_t pt_build_id_significant(const struct pt_build_id *id);
bool pt_build_id_equal(const struct pt_build_id *a, const struct pt_build_id *b);

/* "ab/cdef...", as under a .build-id folder. */
#define PT_BUILD_ID_PATH_SIZE (2 * PT_BUILD_ID_MAX + 2)
void pt_build_id_path(const struct pt_build_id *id, char ret[PT_BUILD_ID_PATH_SIZE]);
