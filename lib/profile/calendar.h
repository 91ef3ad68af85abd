/* When each window was. Windows are numbered in a row; their length changes on a reload, and the
 * wall clock may jump between two of them. Times are milliseconds since the Unix epoch. */
#pragma once

#include "base/vec.h"

/* A run of windows that end on multiples of their length, so that the first may be short. */
struct pt_era {
	uint64_t first_window, from_ms, window_ms;
};

static inline uint64_t pt_era_end_ms(const struct pt_era *era, uint64_t window)
{
	return (era->from_ms / era->window_ms + window - era->first_window + 1) * era->window_ms;
}

/* The window that holds a time; the first for any time before it. */
static inline uint64_t pt_era_window(const struct pt_era *era, uint64_t ms)
{
	return era->first_window + pt_max(ms, era->from_ms) / era->window_ms -
	       era->from_ms / era->window_ms;
}

typedef PT_VEC(struct pt_era) pt_calendar;

/* If the clock has gone back it was wrong before, so the past moves back with it and times never
 * run backwards. Returns 0 or -ENOMEM. */
int pt_calendar_add(pt_calendar *calendar, const struct pt_era *era);
void pt_calendar_forget(pt_calendar *calendar, uint64_t before_window);

/* These need at least one era. */
uint64_t pt_calendar_start_ms(const pt_calendar *calendar, uint64_t window);
uint64_t pt_calendar_end_ms(const pt_calendar *calendar, uint64_t window);
/* The first window that ends after that time. */
uint64_t pt_calendar_window(const pt_calendar *calendar, uint64_t ms);
