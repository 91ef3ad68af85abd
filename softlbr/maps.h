/* A process's mappings, as /proc lists them, and safe reads of its memory. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "perf/record.h"
#include "softlbr/memory.h"

struct pt_region {
	struct pt_mmap map;
	enum {
		PT_REGION_UNCHECKED,
		PT_REGION_MEMORY,
		PT_REGION_DEVICE
	} kind;
	bool described; /* For the caller to set. */
};

/* All zeroes is an empty list. */
struct pt_maps {
	uint32_t tid;			  /* Through which the process is reached. */
	uint64_t read_ns;		  /* Tells this list from all others. */
	PT_VEC(struct pt_region) regions; /* By address. */
	struct pt_buf text;		  /* Holds the paths. */
};

/* Fills an empty list. Returns 0 or -errno. */
int pt_maps_read(struct pt_maps *maps, uint32_t tid);
/* Carries over what was known of the regions that have not changed. */
void pt_maps_inherit(struct pt_maps *maps, const struct pt_maps *old);
void pt_maps_clear(struct pt_maps *maps);

/* The region that holds the address, or NULL. */
struct pt_region *pt_maps_find(const struct pt_maps *maps, uint64_t address);

/* Whether the list is still good enough after that new mapping. Addresses that it lacks are taken
 * for plain memory, so that a busy allocator does not make us read it again and again. */
bool pt_maps_survive(const struct pt_maps *maps, const struct pt_mmap *added);

struct pt_pager pt_maps_pager(struct pt_maps *maps);

/* Leaves `ret` alone if the file is gone or has none. */
void pt_maps_build_id(const struct pt_maps *maps, const struct pt_mmap *map,
		      struct pt_build_id *ret);
