/* A subscriber is a cursor into history. Its lines end on multiples of its interval. */
#include <inttypes.h>

#include "export/formats.h"

#define UNKNOWN UINT64_MAX

static uint64_t window_after(const struct pt_history *history, uint64_t seq)
{
	return seq + 1 - history->first_seq + history->first_window;
}

/* The event's samples in all windows before that one, with which no span may be cut. */
static uint64_t samples_before(const struct pt_history *history, const struct pt_track *track,
			       uint32_t event, uint64_t window)
{
	struct pt_range since = { window, history->open_window };

	return pt_history_total(history, event)->samples -
	       pt_range_tally(track, since, event).samples;
}

/* The first window from that one on that cuts no span. */
static uint64_t past_span(const struct pt_track *track, uint64_t window)
{
	size_t index = pt_track_find(track, window);

	if (index < track->spans.count && track->spans.items[index].first < window)
		return track->spans.items[index].last + 1;
	return window;
}

/* The window that begins the interval which holds the open one. */
static uint64_t last_boundary(const struct pt_history *history, const struct pt_query *query)
{
	if (!query->interval_ms || !history->calendar.count)
		return history->open_window;

	uint64_t ms = history->end_ms - history->end_ms % query->interval_ms;
	return pt_min(pt_calendar_window(&history->calendar, ms), history->open_window);
}

/* The first window from that one on that begins an interval. */
static uint64_t next_boundary(const struct pt_history *history, const struct pt_query *query,
			      uint64_t window)
{
	if (!query->interval_ms || !history->report.live)
		return window;

	uint64_t ms =
		pt_round_up(pt_calendar_start_ms(&history->calendar, window), query->interval_ms);
	return pt_max(pt_calendar_window(&history->calendar, ms), window);
}

static void move(const struct pt_history *history, const struct pt_query *query,
		 struct pt_stream_cursor *cursor, uint64_t window)
{
	const struct pt_track *track = pt_choose_track(history, query);

	cursor->seq = pt_history_seq_of(history, window) - 1;
	cursor->sent = UNKNOWN;
	if (window <= history->open_window)
		cursor->sent = samples_before(history, track, cursor->event, window);
}

static void skip(const struct pt_history *history, const struct pt_query *query,
		 struct pt_stream_cursor *cursor, enum pt_gap gap, uint64_t window)
{
	const struct pt_track *track = pt_choose_track(history, query);
	uint64_t sent = cursor->sent, earlier = cursor->gap ? cursor->gap_samples : 0;

	move(history, query, cursor, past_span(track, next_boundary(history, query, window)));
	cursor->gap = cursor->gap ?: gap;
	cursor->gap_samples = UNKNOWN;
	if (sent != UNKNOWN && cursor->sent != UNKNOWN && earlier != UNKNOWN &&
	    !pt_query_has_filters(query))
		cursor->gap_samples = earlier + cursor->sent - sent;
}

int pt_stream_start(struct pt_history *history, const struct pt_query *query,
		    struct pt_stream_cursor *ret, struct pt_error *err)
{
	const struct pt_track *track = pt_choose_track(history, query);
	struct pt_range kept = pt_choose_range(history, query);
	uint64_t window_ms = history->report.window_ms;

	*ret = (struct pt_stream_cursor){ .sent = UNKNOWN };
	if (query->interval_ms % window_ms)
		return pt_fail(err, -EINVAL,
			       "interval must be a multiple of the window, which is %" PRIu64 "ms",
			       window_ms);
	int rc = pt_choose_event(history, query, kept, &ret->event, err);
	if (rc < 0 || !history->calendar.count)
		return rc;

	if (query->has_after && query->after) {
		ret->seq = query->after;
		if (query->after + 1 < history->first_seq || query->after > pt_history_seq(history))
			skip(history, query, ret, PT_GAP_RESTART, track->first_window);
	} else if (query->has_after || query->from.kind) {
		move(history, query, ret, kept.first);
	} else {
		move(history, query, ret, past_span(track, last_boundary(history, query)));
	}
	return 0;
}

static uint64_t due_until(const struct pt_history *history, const struct pt_query *query,
			  uint64_t first)
{
	if (history->report.finished)
		return history->open_window;
	if (query->route != PT_ROUTE_SCRAPE)
		return past_span(pt_choose_track(history, query), last_boundary(history, query));

	uint64_t end_ms = pt_calendar_start_ms(&history->calendar, first) + query->seconds * 1000;
	if (history->end_ms < end_ms)
		return first;
	return past_span(&history->stacks, pt_calendar_window(&history->calendar, end_ms - 1) + 1);
}

/* Whether a reload has removed the event, and all of its samples lie before that window. */
static bool has_run_dry(const struct pt_history *history, uint32_t event, uint64_t window)
{
	struct pt_range since = { window, UINT64_MAX };

	return history->report.events.items[event].state == PT_EVENT_STOPPED &&
	       !history->report.held && !pt_range_tally(&history->stacks, since, event).samples;
}

int pt_stream_next(struct pt_history *history, const struct pt_query *query,
		   struct pt_stream_cursor *cursor, struct pt_reply *reply, struct pt_error *err)
{
	const struct pt_track *track = pt_choose_track(history, query);
	struct pt_stream_cursor next = *cursor;

	if (!history->calendar.count)
		return 0;
	if (next.seq + 1 < history->first_seq) /* It began before a recording's first seal. */
		move(history, query, &next, history->first_window);

	struct pt_range range = { .first = window_after(history, next.seq) };
	if (range.first < track->first_window)
		skip(history, query, &next, PT_GAP_EXPIRED, track->first_window);
	else if (past_span(track, range.first) != range.first)
		skip(history, query, &next, PT_GAP_MERGED, past_span(track, range.first));
	range.first = window_after(history, next.seq);
	if (!next.gap && has_run_dry(history, next.event, range.first))
		return pt_fail(err, -ENOENT,
			       "a reload has stopped event %s; ask again for one that runs",
			       history->report.events.items[next.event].name);
	range.end = pt_min(due_until(history, query, range.first), history->open_window);

	bool last_word = history->report.finished && (next.gap || query->route == PT_ROUTE_SCRAPE);
	if (range.first >= range.end && !last_word)
		return 0;
	range.first = pt_min(range.first, range.end);

	int rc = pt_export_profile(history, query, next.event, range, &next, reply, err);
	if (rc < 0)
		return rc;
	*cursor = (struct pt_stream_cursor){ .event = next.event };
	move(history, query, cursor, range.end);
	return 1;
}
