/* The index: flat tables that perftap-indexer makes of one file, and hands over as a sealed memfd.
 * The indexer has read a stranger's bytes, so nothing in an index is trusted. */
#pragma once

#include "base/buf.h"
#include "perf/record.h"

#define PT_INDEX_MAX_NAME 2047
#define PT_INDEX_NAMES_A_BLOCK 16

/* Functions are sorted by position, which is the file offset for an ELF file, and do not overlap.
 */
enum pt_index_part {
	PT_INDEX_STARTS, /* A uint32_t for each function. */
	PT_INDEX_SIZES,	 /* Likewise. */
	/* For each function, a byte that tells how much of the name before it is repeated, then the
	 * rest and a NUL. Neighbours have much in common. An empty name is none. */
	PT_INDEX_NAMES,
	PT_INDEX_BLOCKS,  /* A uint32_t for each block of names: where it starts, repeating nothing.
			   */
	PT_INDEX_REGIONS, /* Of kallsyms: struct pt_index_region. */
	PT_INDEX_UNWIND,  /* See symbol/cfi.h. */
	PT_INDEX_LINES,	  /* struct pt_index_line, unaligned, each followed by two strings. */
	PT_INDEX_PARTS,
};

/* The parts follow it in order, each padded to 8 bytes. */
struct pt_index_header {
	uint64_t sizes[PT_INDEX_PARTS];
};

/* The kernel proper, a module's code or a BPF program. */
struct pt_index_region {
	uint64_t address;
	uint32_t size, position;
	char name[64]; /* Empty for the kernel proper. */
};

/* Then come its function and its file, empty if unknown. Inlined functions come first. */
struct pt_index_line {
	uint32_t question; /* Which of the offsets it answers. */
	uint32_t line;
};

struct pt_index {
	struct pt_bytes mapping; /* Empty if the bytes are borrowed. */
	struct pt_bytes parts[PT_INDEX_PARTS];
};

/* Both return 0 or -EBADMSG. `data` is aligned to 8. */
int pt_index_parse(const void *data, size_t size, struct pt_index *ret);
int pt_index_map(int fd, size_t max_bytes, struct pt_index *ret);
void pt_index_clear(struct pt_index *index);
size_t pt_index_bytes(const struct pt_index *index); /* In whole pages. */

struct pt_function {
	size_t number;
	uint32_t start, size;
};

size_t pt_index_count(const struct pt_index *index);
struct pt_function pt_index_function(const struct pt_index *index, size_t number);

bool pt_index_find(const struct pt_index *index, uint64_t position, struct pt_function *ret);

/* Appends the function's name, or returns false. */
bool pt_index_name(const struct pt_index *index, const struct pt_function *function,
		   struct pt_buf *out);

static inline const struct pt_index_region *pt_index_regions(const struct pt_index *index,
							     size_t *ret_count)
{
	*ret_count = index->parts[PT_INDEX_REGIONS].size / sizeof(struct pt_index_region);
	return (const void *)index->parts[PT_INDEX_REGIONS].data;
}
