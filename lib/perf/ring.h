/* One CPU's perf buffer. Unlocked: only the reader's thread touches it. Positions count bytes since
 * the ring was made, so they only grow. All zeroes is a ring that is not mapped. */
#pragma once

#include "perf/record.h"

struct pt_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t tail; /* What lies before it is the kernel's again. */
};

/* Room for the one record that straddles a ring's end. Rings may share it. */
struct pt_ring_scratch {
	uint64_t words[PT_RECORD_MAX_BYTES / sizeof(uint64_t)];
};

/* Maps `size` bytes of data, a power of two of whole pages. `fd` stays the caller's. Returns 0 or
 * -errno: -EPERM if locked memory is short. */
int pt_ring_map(struct pt_ring *ring, int fd, size_t size);
void pt_ring_clear(struct pt_ring *ring);

/* Every record before this position is complete. */
static inline uint64_t pt_ring_head(const struct pt_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* The header of the record at `at`, which is before the head `end`. NULL if its size is impossible:
 * then nothing before `end` can be found again. */
static inline const struct perf_event_header *pt_ring_peek(const struct pt_ring *ring, uint64_t at,
							   uint64_t end)
{
	const struct perf_event_header *header =
		(const void *)(ring->data + (at & (ring->size - 1)));
	size_t size = header->size;

	return pt_likely(size && size % 8 == 0 && size <= end - at) ? header : NULL;
}

const struct perf_event_header *pt_ring_unwrap(const struct pt_ring *ring,
					       const struct perf_event_header *header,
					       struct pt_ring_scratch *scratch);

/* The whole record of a header that was peeked: in place, unless it wraps. */
static inline const struct perf_event_header *pt_ring_record(const struct pt_ring *ring,
							     const struct perf_event_header *header,
							     struct pt_ring_scratch *scratch)
{
	size_t offset = (const uint8_t *)header - ring->data;

	return pt_likely(offset + header->size <= ring->size)
		       ? header
		       : pt_ring_unwrap(ring, header, scratch);
}

/* Gives what lies before `tail` back to the kernel. Returns whether the ring had been so full that
 * a record may have been dropped. */
bool pt_ring_release(struct pt_ring *ring, uint64_t tail);
