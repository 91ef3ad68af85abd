#include "profile/choice.h"

#include "base/parse.h"

const struct pt_track *pt_choose_track(const struct pt_history *history,
				       const struct pt_query *query)
{
	return pt_view_is_of_branches(query->view) ? &history->branches : &history->stacks;
}

struct pt_range pt_choose_range(const struct pt_history *history, const struct pt_query *query)
{
	const struct pt_track *track = pt_choose_track(history, query);
	struct pt_range range = { pt_min(track->first_window, history->open_window),
				  history->open_window };

	if (range.first == range.end)
		return range;
	if (query->from.kind) {
		uint64_t ms = pt_instant_ms(&query->from, history->end_ms);

		range.first = pt_max(range.first, pt_calendar_window(&history->calendar, ms));
		range.first = pt_min(range.first, range.end);
	}
	if (query->to.kind) {
		uint64_t ms = pt_instant_ms(&query->to, history->end_ms);
		uint64_t window = pt_calendar_window(&history->calendar, ms);

		window += pt_calendar_start_ms(&history->calendar, window) < ms;
		range.end = pt_max(range.first, pt_min(range.end, window));
	}
	if (range.first == range.end)
		return range;

	size_t first = pt_track_find(track, range.first),
	       last = pt_track_find(track, range.end - 1);
	if (last < track->spans.count && track->spans.items[last].first < range.end)
		range.end = track->spans.items[last].last + 1;
	if (first < track->spans.count)
		range.first = pt_min(range.first, track->spans.items[first].first);
	return range;
}

uint64_t pt_range_from_ms(const struct pt_history *history, struct pt_range range)
{
	if (!history->calendar.count || range.first >= history->open_window)
		return history->end_ms;
	return pt_calendar_start_ms(&history->calendar, range.first);
}

uint64_t pt_range_to_ms(const struct pt_history *history, struct pt_range range)
{
	if (range.first == range.end)
		return pt_range_from_ms(history, range);
	return pt_min(pt_calendar_end_ms(&history->calendar, range.end - 1), history->end_ms);
}

struct pt_tally pt_range_tally(const struct pt_track *track, struct pt_range range, uint32_t event)
{
	struct pt_tally sum = { 0 };

	pt_for_each_span(span, track, range)
		pt_tally_add(&sum, pt_span_tally(span, event));
	return sum;
}

static int check_event(const struct pt_history *history, const struct pt_query *query,
		       uint32_t index, struct pt_error *err)
{
	const struct pt_event *event = &history->report.events.items[index];
	const struct pt_tally *total = pt_history_total(history, index);
	bool for_compilers = pt_format_is_for_compilers(query->format);

	if (event->state == PT_EVENT_UNAVAILABLE && !total->samples)
		return pt_fail(err, -ENOENT, "event %s is unavailable: %s", event->name,
			       event->reason);
	if (!pt_view_is_of_branches(query->view))
		return 0;
	if (event->emulated && !total->samples && history->report.live &&
	    query->route == PT_ROUTE_PROFILE)
		return pt_fail(err, -ENOENT,
			       "event %s has had no samples; run perftap-softlbr --feed, or enable "
			       "perftap-softlbr@UNIT",
			       event->name);
	if (!pt_event_has_branches(event))
		return pt_fail(
			err, -ENOENT,
			event->layout.sample_type & PERF_SAMPLE_BRANCH_STACK
				? "event %s uses the branch stack as a call stack, which holds no "
				  "branch history; sample with branch-type=any (perf record -b)"
				: "event %s has no branch stacks; sample with branch-type=any "
				  "(perf record -b), or with perftap-softlbr where the CPU records "
				  "none",
			event->name);
	if ((query->view == PT_VIEW_BLOCKS || for_compilers) && !pt_event_has_runs(event))
		return pt_fail(
			err, -ENOENT,
			"event %s records only some kinds of branch, so the code between them "
			"is unknown; %s needs branch-type=any",
			event->name, for_compilers ? pt_format_names[query->format] : "blocks");
	if (total->branches && ((query->sort == PT_SORT_MISPREDICTED && !total->has_prediction) ||
				(query->sort == PT_SORT_CYCLES && !total->has_cycles)))
		return pt_fail(err, -ENOENT, "event %s does not report %s; sort by count",
			       event->name,
			       query->sort == PT_SORT_CYCLES ? "cycles" : "mispredicts");
	return 0;
}

static int find_event(const struct pt_history *history, const char *name, uint32_t *ret,
		      struct pt_error *err)
{
	const struct pt_event *events = history->report.events.items;
	size_t count = history->report.events.count;
	PT_SCOPED(pt_buf) valid = { 0 };
	uint64_t index = count;

	/* A reload may leave a stopped event with the name of a running one. */
	for (size_t i = 0; i < count; i++) {
		if (pt_streq(events[i].name, name) &&
		    (index == count || events[index].state == PT_EVENT_STOPPED))
			index = i;
	}
	if (index < count || (pt_parse_u64(name, &index) == 0 && index < count)) {
		*ret = index;
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		pt_buf_printf(&valid, "%s%s", i ? ", " : "", events[i].name);
	return pt_fail(err, -EINVAL, "there is no event \"%.100s\"; use an index or one of %s",
		       name, pt_buf_text(&valid));
}

/* The event whose refusal says most: one that was meant for the job. */
static uint32_t nearest_miss(const struct pt_history *history, const struct pt_query *query)
{
	for (size_t i = 0; pt_view_is_of_branches(query->view) && i < history->report.events.count;
	     i++) {
		const struct pt_event *event = &history->report.events.items[i];

		if ((event->layout.sample_type & PERF_SAMPLE_BRANCH_STACK) ||
		    event->attr.branch_sample_type)
			return i;
	}
	return 0;
}

int pt_choose_event(const struct pt_history *history, const struct pt_query *query,
		    struct pt_range range, uint32_t *ret, struct pt_error *err)
{
	bool of_future = query->route == PT_ROUTE_STREAM || query->route == PT_ROUTE_SCRAPE;
	unsigned best = 0;

	if (!history->report.events.count)
		return pt_fail(err, -ENOENT, "the source has told of no event yet");
	if (query->event) {
		int rc = find_event(history, query->event, ret, err);
		return rc < 0 ? rc : check_event(history, query, *ret, err);
	}

	for (uint32_t i = 0; i < history->report.events.count; i++) {
		const struct pt_event *event = &history->report.events.items[i];
		unsigned score = 1;

		if (check_event(history, query, i, NULL) < 0)
			continue;
		if (event->state == PT_EVENT_RUNNING)
			score += of_future ? 8 : 1;
		if (query->view == PT_VIEW_STACKS && event->call_graph != PT_CALL_GRAPH_NO)
			score += 2;
		if (pt_range_tally(pt_choose_track(history, query), range, i).samples)
			score += 4;
		if (score > best) {
			best = score;
			*ret = i;
		}
	}
	return best ? 0 : check_event(history, query, nearest_miss(history, query), err);
}
