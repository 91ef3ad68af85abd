/* From one sample's addresses to frames. Neighbouring addresses mostly share a mapping, so the
 * usual cost is a comparison and an addition. */
#pragma once

#include "proc/space.h"
#include "unwind/unwind.h"

#define PT_REGION_CACHE_BITS 10
#define PT_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15) /* Spreads keys over a cache. */

/* Addresses whose frames differ only in their offsets. */
struct pt_region {
	uint64_t start, size;
	pt_frame first;
	uint64_t step_mask; /* All ones, or 0 where offsets are unknown. */
};

/* An entry is used only under its space's serial, so none is ever stale. */
struct pt_region_cache {
	struct pt_cached_region {
		uint64_t space_serial, mapped_ns;
		struct pt_region region;
	} entries[1 << PT_REGION_CACHE_BITS];
};

struct pt_resolver {
	struct pt_objects *objects;
	struct pt_region_cache *cache;
	const struct pt_sample *sample;
	const struct pt_space *space;
	uint64_t call; /* Counts from 1. */
	bool waiting;  /* Some object was not loaded. */
};

/* The region of an address: at worst just that address, in an unknown object. */
struct pt_region pt_resolve_slowly(struct pt_resolver *resolver, enum pt_level level,
				   uint64_t address);

PT_INLINE bool pt_region_holds(const struct pt_region *region, uint64_t address)
{
	return address - region->start < region->size;
}

PT_INLINE pt_frame pt_region_frame(const struct pt_region *region, uint64_t address)
{
	return region->first + ((address - region->start) & region->step_mask);
}

PT_INLINE struct pt_cached_region *pt_region_slot(struct pt_resolver *resolver, uint64_t address)
{
	uint64_t key = (address >> 16) + (resolver->space->serial << 32);

	return &resolver->cache->entries[key * PT_GOLDEN_RATIO >> (64 - PT_REGION_CACHE_BITS)];
}

PT_INLINE struct pt_region pt_resolve_region(struct pt_resolver *resolver, enum pt_level level,
					     uint64_t address)
{
	if (level == PT_LEVEL_USER && resolver->space) {
		const struct pt_cached_region *slot = pt_region_slot(resolver, address);

		if (pt_likely(slot->space_serial == resolver->space->serial &&
			      pt_region_holds(&slot->region, address) &&
			      slot->mapped_ns <= resolver->sample->time_ns))
			return slot->region;
	}
	return pt_resolve_slowly(resolver, level, address);
}

/* `last` is the region of the address before, at the same level, or all zeroes. */
PT_INLINE pt_frame pt_resolve(struct pt_resolver *resolver, struct pt_region *last,
			      enum pt_level level, uint64_t address)
{
	if (pt_unlikely(!pt_region_holds(last, address)))
		*last = pt_resolve_region(resolver, level, address);
	return pt_region_frame(last, address);
}

/* Where the sample's own IP is. */
static inline enum pt_level pt_sample_level(const struct pt_sample *sample)
{
	switch (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PT_LEVEL_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
		return PT_LEVEL_HYPERVISOR;
	case PERF_RECORD_MISC_GUEST_KERNEL:
	case PERF_RECORD_MISC_GUEST_USER:
		return PT_LEVEL_GUEST;
	default:
		return PT_LEVEL_USER;
	}
}
