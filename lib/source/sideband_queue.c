#include "source/sideband_queue.h"

/* The member that points to the record's text, or NULL if it has none. */
static const char **text_of(struct pt_sideband *sideband)
{
	switch (sideband->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return &sideband->mmap.path;
	case PERF_RECORD_COMM:
		return &sideband->comm.name;
	case PERF_RECORD_KSYMBOL:
		return &sideband->ksymbol.name;
	case PERF_RECORD_CGROUP:
		return &sideband->cgroup.path;
	default:
		return NULL;
	}
}

static size_t size_of_copy(struct pt_sideband *sideband)
{
	const char **text = text_of(sideband);

	if (sideband->type == PT_RECORD_CALLCHAIN_DEFERRED)
		return sizeof(*sideband) + sideband->deferred.chain.depth * sizeof(uint64_t);
	return sizeof(*sideband) + (text ? strlen(*text) + 1 : 0);
}

static struct pt_sideband *copy_of(struct pt_sideband sideband)
{
	size_t size = size_of_copy(&sideband), extra = size - sizeof(sideband);
	struct pt_sideband *copy = malloc(size);
	const char **text = text_of(&sideband);

	if (!copy)
		return NULL;
	if (text)
		*text = memcpy(copy + 1, *text, extra);
	else if (extra)
		sideband.deferred.chain.ips = memcpy(copy + 1, sideband.deferred.chain.ips, extra);
	*copy = sideband;
	return copy;
}

static bool precedes(const struct pt_queued_sideband *a, const struct pt_queued_sideband *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

int pt_sideband_queue_push(struct pt_sideband_queue *queue, const struct pt_sideband *sideband)
{
	if (pt_vec_reserve(&queue->heap, 1) < 0)
		return -ENOMEM;

	struct pt_queued_sideband *heap = queue->heap.items;
	struct pt_queued_sideband item = { sideband->time_ns, queue->next_serial++,
					   copy_of(*sideband) };
	if (!item.copy)
		return -ENOMEM;
	queue->bytes += size_of_copy(item.copy);

	size_t at = queue->heap.count++;
	for (; at && precedes(&item, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = item;
	return 0;
}

static struct pt_sideband *pop(struct pt_sideband_queue *queue)
{
	struct pt_queued_sideband *heap = queue->heap.items;
	struct pt_sideband *earliest = heap[0].copy;
	size_t count = --queue->heap.count, at = 0;

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		if (child + 1 < count && precedes(&heap[child + 1], &heap[child]))
			child++;
		if (precedes(&heap[count], &heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	queue->bytes -= size_of_copy(earliest);
	return earliest;
}

int pt_sideband_queue_flush(struct pt_sideband_queue *queue, uint64_t time_ns, struct pt_sink *sink)
{
	while (pt_sideband_queue_due(queue, time_ns)) {
		PT_AUTO_FREE struct pt_sideband *sideband = pop(queue);
		int r = sink->sideband(sink, sideband);

		if (r < 0)
			return r;
	}
	return 0;
}

void pt_sideband_queue_clear(struct pt_sideband_queue *queue)
{
	pt_for_each(item, &queue->heap)
		free(item->copy);
	pt_vec_clear(&queue->heap);
	queue->bytes = 0;
}
