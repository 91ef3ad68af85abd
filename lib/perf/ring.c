#include "perf/ring.h"

#include <unistd.h>

#include "perf/sys.h"

int pt_ring_map(struct pt_ring *ring, int fd, size_t size)
{
	size_t control_bytes = getpagesize();
	void *map;

	int r = pt_sys_event_map(fd, control_bytes + size, &map);
	if (r < 0)
		return r;
	*ring = (struct pt_ring){ .control = map,
				  .data = (const uint8_t *)map + control_bytes,
				  .size = size };
	ring->tail = ring->control->data_tail;
	return 0;
}

void pt_ring_clear(struct pt_ring *ring)
{
	if (ring->control)
		pt_sys_event_unmap(ring->control, getpagesize() + ring->size);
	*ring = (struct pt_ring){ 0 };
}

const struct perf_event_header *pt_ring_unwrap(const struct pt_ring *ring,
					       const struct perf_event_header *header,
					       struct pt_ring_scratch *scratch)
{
	size_t before_end = ring->data + ring->size - (const uint8_t *)header;

	memcpy(scratch->words, header, before_end);
	memcpy((uint8_t *)scratch->words + before_end, ring->data, header->size - before_end);
	return (const void *)scratch->words;
}

bool pt_ring_release(struct pt_ring *ring, uint64_t tail)
{
	uint64_t old_tail = ring->tail;

	if (tail == old_tail)
		return false;
	ring->tail = tail;
	__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
	return pt_ring_head(ring) - old_tail + PT_RECORD_MAX_BYTES > ring->size;
}
