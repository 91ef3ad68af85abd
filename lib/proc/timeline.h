/* Values that replace one another over time, oldest first. All zeroes is an empty timeline. */
#pragma once

#include "base/vec.h"

struct pt_moment {
	uint64_t since_ns;
	void *value;
};

struct pt_timeline {
	PT_VEC(struct pt_moment) moments;
	size_t first; /* Those before it have been taken. */
};

/* A time before the newest moment's counts as that moment's. Returns 0 or -ENOMEM. */
int pt_timeline_push(struct pt_timeline *timeline, uint64_t since_ns, void *value);

/* Takes out the oldest value, of which there must be one. */
void *pt_timeline_shift(struct pt_timeline *timeline);

void *pt_timeline_search(const struct pt_timeline *timeline, uint64_t time_ns);

static inline size_t pt_timeline_length(const struct pt_timeline *timeline)
{
	return timeline->moments.count - timeline->first;
}

/* Whether the moment at `index`, counted from the oldest, exists and had begun by that time. */
static inline bool pt_timeline_reached(const struct pt_timeline *timeline, size_t index,
				       uint64_t time_ns)
{
	return index < pt_timeline_length(timeline) &&
	       timeline->moments.items[timeline->first + index].since_ns <= time_ns;
}

/* The value that held at that time, or NULL. */
static inline void *pt_timeline_at(const struct pt_timeline *timeline, uint64_t time_ns)
{
	if (!pt_timeline_length(timeline))
		return NULL;

	const struct pt_moment *newest = &timeline->moments.items[timeline->moments.count - 1];
	return newest->since_ns <= time_ns ? newest->value : pt_timeline_search(timeline, time_ns);
}

static inline void *pt_timeline_newest(const struct pt_timeline *timeline)
{
	return pt_timeline_at(timeline, UINT64_MAX);
}
