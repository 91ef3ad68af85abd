#include "profile/calendar.h"

static const struct pt_era *era_of(const pt_calendar *calendar, uint64_t window)
{
	size_t index = calendar->count - 1;

	while (index > 0 && calendar->items[index].first_window > window)
		index--;
	return &calendar->items[index];
}

int pt_calendar_add(pt_calendar *calendar, const struct pt_era *era)
{
	if (pt_vec_push(calendar, *era) < 0)
		return -ENOMEM;

	for (struct pt_era *later = &calendar->items[calendar->count - 1]; later > calendar->items;
	     later--) {
		struct pt_era *earlier = later - 1;
		uint64_t end_ms = pt_era_end_ms(earlier, later->first_window - 1);

		if (end_ms > later->from_ms) /* By whole windows, so that each keeps its length. */
			earlier->from_ms -=
				pt_min(pt_round_up(end_ms - later->from_ms, earlier->window_ms),
				       earlier->from_ms);
	}
	return 0;
}

void pt_calendar_forget(pt_calendar *calendar, uint64_t before_window)
{
	const struct pt_era *oldest = era_of(calendar, before_window);

	calendar->count -= oldest - calendar->items;
	memmove(calendar->items, oldest, calendar->count * sizeof(*oldest));
}

uint64_t pt_calendar_start_ms(const pt_calendar *calendar, uint64_t window)
{
	const struct pt_era *era = era_of(calendar, window);

	return window <= era->first_window ? era->from_ms : pt_era_end_ms(era, window - 1);
}

uint64_t pt_calendar_end_ms(const pt_calendar *calendar, uint64_t window)
{
	const struct pt_era *era = era_of(calendar, window);

	return window < era->first_window ? era->from_ms : pt_era_end_ms(era, window);
}

uint64_t pt_calendar_window(const pt_calendar *calendar, uint64_t ms)
{
	const struct pt_era *era = &calendar->items[calendar->count - 1];
	uint64_t next_window = UINT64_MAX;

	for (; era > calendar->items && era->from_ms > ms; era--)
		next_window = era->first_window;
	return pt_min(pt_era_window(era, ms), next_window);
}
