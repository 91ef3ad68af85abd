#include "proc/timeline.h"

int pt_timeline_push(struct pt_timeline *timeline, uint64_t since_ns, void *value)
{
	size_t count = timeline->moments.count;

	if (count)
		since_ns = pt_max(since_ns, timeline->moments.items[count - 1].since_ns);
	return pt_vec_push(&timeline->moments, (struct pt_moment){ since_ns, value });
}

/* After a burst. On a busy machine a timeline is never empty, and would keep its peak. */
static void shrink(struct pt_timeline *timeline)
{
	size_t capacity = 2 * timeline->moments.count;
	struct pt_moment *items = NULL;

	if (timeline->moments.capacity > 2 * capacity)
		items = reallocarray(timeline->moments.items, capacity, sizeof(*items));
	if (items) {
		timeline->moments.items = items;
		timeline->moments.capacity = capacity;
	}
}

void *pt_timeline_shift(struct pt_timeline *timeline)
{
	struct pt_moment *items = timeline->moments.items;
	void *value = items[timeline->first++].value;
	size_t left = pt_timeline_length(timeline);

	if (!left) {
		pt_vec_clear(&timeline->moments);
		timeline->first = 0;
	} else if (left <= timeline->first) { /* So each move is paid for by an earlier shift. */
		memmove(items, items + timeline->first, left * sizeof(*items));
		timeline->moments.count = left;
		timeline->first = 0;
		shrink(timeline);
	}
	return value;
}

void *pt_timeline_search(const struct pt_timeline *timeline, uint64_t time_ns)
{
	size_t low = timeline->first, high = timeline->moments.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (timeline->moments.items[middle].since_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low > timeline->first ? timeline->moments.items[low - 1].value : NULL;
}
