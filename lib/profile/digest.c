#include "profile/digest.h"

#include "profile/shed.h"

#define MINUTE_MS UINT64_C(60000)

static const uint64_t buckets_ms[PT_DIGESTS] = {
	[PT_DIGEST_TOTALS] = MINUTE_MS, [PT_DIGEST_STACKS] = 60 * MINUTE_MS
};

static int add_digest(struct pt_history *history, enum pt_digest kind, const struct pt_span *spans,
		      size_t count)
{
	struct pt_track *track = &history->digests[kind];
	size_t index = pt_track_find(track, spans->first), bytes = 0;
	PT_SCOPED(pt_span) sum = { .first = spans->first, .last = spans[count - 1].last };

	if (index < track->spans.count && track->spans.items[index].first <= sum.last)
		return 0;
	if (pt_spans_sum(history, spans, count, kind == PT_DIGEST_STACKS, &sum) < 0)
		return -ENOMEM;

	/* One that saves little stays empty, and so is neither read nor made again. */
	for (size_t i = 0; i < count; i++)
		bytes += spans[i].stacks.size;
	if (sum.stacks.size > bytes / 3)
		pt_buf_clear(&sum.stacks);

	struct pt_span *digest = pt_track_insert(track, index);
	if (!digest)
		return -ENOMEM;
	*digest = sum;
	sum = (struct pt_span){ 0 };
	return 0;
}

int pt_digests_update(struct pt_history *history, uint64_t settled_window)
{
	const struct pt_track *stacks = &history->stacks;
	size_t settled = pt_track_find(stacks, settled_window);

	for (enum pt_digest kind = 0; kind < PT_DIGESTS; kind++) {
		for (size_t first = 0, end; first < settled; first = end) {
			const struct pt_span *span = &stacks->spans.items[first];
			uint64_t start_ms = pt_calendar_start_ms(&history->calendar, span->first);
			uint64_t end_window = pt_calendar_window(
				&history->calendar, pt_round_up(start_ms + 1, buckets_ms[kind]));

			if (end_window > settled_window)
				break;
			end = pt_max(pt_track_find(stacks, end_window), first + 1);
			if (add_digest(history, kind, span, end - first) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

void pt_digests_forget(struct pt_history *history, uint64_t first, uint64_t last)
{
	for (struct pt_track *track = history->digests; track < history->digests + PT_DIGESTS;
	     track++) {
		size_t index = pt_track_find(track, first), end = index;

		while (end < track->spans.count && track->spans.items[end].first <= last)
			end++;
		pt_track_remove(track, index, end - index);
	}
}

static bool tells_threads_apart(const struct pt_query *query)
{
	for (enum pt_field field = 0; field < PT_FIELD_PROCESS; field++) {
		if (query->filters[field].count || pt_query_groups_by(query, field))
			return true;
	}
	return false;
}

const struct pt_span *pt_digest_for(const struct pt_selection *selection, struct pt_range range,
				    const struct pt_span *span, bool needs_stacks)
{
	const struct pt_history *history = selection->history;
	const struct pt_track *track =
		&history->digests[needs_stacks ? PT_DIGEST_STACKS : PT_DIGEST_TOTALS];
	size_t index = pt_track_find(track, span->first);

	if (selection->track != &history->stacks || index == track->spans.count ||
	    tells_threads_apart(selection->query))
		return span;

	const struct pt_span *digest = &track->spans.items[index];
	bool fits = digest->first == span->first && digest->last < range.end;
	return fits && digest->stacks.size ? digest : span;
}
