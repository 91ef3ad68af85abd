/* Decides what a history keeps. Recent windows, older minutes and branches each have a share of the
 * memory and a pressure, so that a burst in one does not cost the others their detail. Pressure
 * rises until all fits, and eases when there is room again. */
#include "profile/digest.h"
#include "profile/shed.h"

#define SECOND_MS UINT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

#define FRESH_MS (10 * SECOND_MS) /* Subscribers are still reading these, so they go last. */
#define WINDOWS_KEPT_MS (5 * MINUTE_MS)
#define SWEEP_EVERY_MS (10 * MINUTE_MS) /* So that objects which nothing needs are let go. */

/* Until this pressure a tier only merges sooner; after it, it also sheds what is rare. */
#define RECENT_MERGE_STEPS 6
#define BRANCH_MERGE_STEPS 4
#define MAX_PRESSURE (PT_SHED_ALL + RECENT_MERGE_STEPS)

/* What becomes of a span of some age. */
struct fate {
	uint64_t bucket_ms; /* It merges with all others in the same multiple of this; or 0. */
	unsigned level;
};

static unsigned less(unsigned value, unsigned by)
{
	return value > by ? value - by : 0;
}

static uint64_t windows_kept_ms(const struct pt_history *history)
{
	return WINDOWS_KEPT_MS >> pt_min(less(history->pressure[PT_TIER_RECENT], PT_SHED_DEAD), 4);
}

static unsigned young_level(unsigned pressure, unsigned merge_steps, uint64_t age_ms)
{
	if (pressure > merge_steps)
		return less(pressure - merge_steps + PT_SHED_DEAD, age_ms < FRESH_MS ? 4 : 0);
	return age_ms < FRESH_MS ? 0 : pt_min(pressure, PT_SHED_DEAD);
}

/* How long ago the multiple of `bucket_ms` that holds `start_ms` ended, or 0. */
static uint64_t bucket_age_ms(const struct pt_history *history, uint64_t start_ms,
			      uint64_t bucket_ms)
{
	uint64_t end_ms = pt_round_up(start_ms + 1, bucket_ms);

	return history->end_ms - pt_min(history->end_ms, end_ms);
}

static struct fate stack_fate(const struct pt_history *history, uint64_t start_ms, uint64_t age_ms)
{
	unsigned grace = age_ms < 15 * MINUTE_MS ? 4 : age_ms < 2 * HOUR_MS ? 2 : 0;
	unsigned pressure = history->pressure[PT_TIER_OLD];

	if (bucket_age_ms(history, start_ms, MINUTE_MS) < windows_kept_ms(history))
		return (struct fate){ 0, young_level(history->pressure[PT_TIER_RECENT],
						     RECENT_MERGE_STEPS, age_ms) };
	return (struct fate){ MINUTE_MS,
			      pt_max(less(pressure, grace), pt_min(pressure, PT_SHED_DEAD)) };
}

static struct fate branch_fate(const struct pt_history *history, uint64_t start_ms, uint64_t age_ms)
{
	static const uint64_t buckets_ms[] = { 6 * HOUR_MS, HOUR_MS, 10 * MINUTE_MS, MINUTE_MS,
					       10 * SECOND_MS };
	unsigned pressure = history->pressure[PT_TIER_BRANCHES];
	struct fate fate = { .level = young_level(pressure, BRANCH_MERGE_STEPS, age_ms) };

	if (bucket_age_ms(history, start_ms, MINUTE_MS) >= WINDOWS_KEPT_MS)
		fate.bucket_ms = MINUTE_MS;
	for (size_t i = 0; pressure && i < PT_COUNT(buckets_ms); i++) {
		uint64_t wait_ms = 8 * buckets_ms[i] >> pt_min(pressure, BRANCH_MERGE_STEPS);

		if (bucket_age_ms(history, start_ms, buckets_ms[i]) >= pt_max(wait_ms, FRESH_MS))
			fate.bucket_ms = pt_max(fate.bucket_ms, buckets_ms[i]);
	}
	return fate;
}

static int meet_fate(struct pt_history *history, struct pt_track *track, size_t index,
		     struct fate fate, uint64_t start_ms)
{
	struct pt_span *span = &track->spans.items[index];
	size_t merged = 0;

	if (fate.bucket_ms) {
		uint64_t end_ms = pt_round_up(start_ms + 1, fate.bucket_ms);
		uint64_t end = pt_calendar_window(&history->calendar, end_ms);

		for (; index + merged + 1 < track->spans.count && span[merged + 1].last < end;
		     merged++) {
			struct pt_span *next = &span[merged + 1];

			if (pt_span_add_span(span, next) < 0 || pt_span_tidy(history, span) < 0)
				return -ENOMEM;
			pt_span_clear(next);
		}
		pt_track_remove(track, index + 1, merged);
	}
	if (!merged && pt_min(fate.level, PT_SHED_ALL) <= span->level)
		return 0;
	if (track == &history->stacks)
		pt_digests_forget(history, span->first, span->last);
	return pt_span_shed(history, span, fate.level);
}

static int age_track(struct pt_history *history, struct pt_track *track)
{
	for (size_t i = 0; i < track->spans.count; i++) {
		const struct pt_span *span = &track->spans.items[i];
		uint64_t start_ms = history->end_ms, age_ms = 0;

		if (span->last < history->open_window) {
			uint64_t end_ms = pt_calendar_end_ms(&history->calendar, span->last);

			start_ms = pt_calendar_start_ms(&history->calendar, span->first);
			age_ms = history->end_ms - pt_min(history->end_ms, end_ms);
		}

		struct fate fate = track == &history->stacks
					   ? stack_fate(history, start_ms, age_ms)
					   : branch_fate(history, start_ms, age_ms);
		if (meet_fate(history, track, i, fate, start_ms) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Drops the spans that end before that window. */
static void expire_track(struct pt_track *track, uint64_t window)
{
	pt_track_remove(track, 0, pt_track_find(track, window));
	if (track->spans.count)
		window = pt_min(window, track->spans.items[0].first);
	track->first_window = pt_max(track->first_window, window);
}

static void expire(struct pt_history *history, uint64_t window)
{
	expire_track(&history->stacks, window);
	expire_track(&history->branches, window);
	if (history->stacks.first_window)
		pt_digests_forget(history, 0, history->stacks.first_window - 1);
	pt_calendar_forget(&history->calendar,
			   pt_min(history->stacks.first_window, history->branches.first_window));
}

/* The last resort, when even the totals do not fit. Returns false if there is nothing to drop. */
static bool expire_oldest(struct pt_history *history)
{
	size_t sealed = pt_track_find(&history->stacks, history->open_window);

	if (!history->report.live || sealed < 2)
		return false;
	expire(history, history->stacks.spans.items[(sealed + 7) / 8].first);
	return true;
}

/* The first window of those that stay apart. */
static uint64_t recent_window(const struct pt_history *history)
{
	uint64_t recent_ms = history->end_ms - pt_min(history->end_ms, windows_kept_ms(history));

	if (!history->calendar.count || !history->open_window)
		return 0;
	return pt_calendar_window(&history->calendar, recent_ms - recent_ms % MINUTE_MS);
}

static int age_tracks(struct pt_history *history)
{
	history->aged_ms = history->end_ms;
	if (history->report.live && history->end_ms > DAY_MS)
		expire(history, pt_calendar_window(&history->calendar, history->end_ms - DAY_MS));
	if (age_track(history, &history->stacks) < 0 || age_track(history, &history->branches) < 0)
		return -ENOMEM;
	return pt_digests_update(history, pt_min(recent_window(history), history->open_window));
}

/* Sweeps, and tells how much each tier then takes. */
static int measure(struct pt_history *history, size_t ret_bytes[PT_TIERS])
{
	const struct pt_track *stacks = &history->stacks;
	uint64_t recent = recent_window(history);

	history->swept_ms = history->end_ms;
	if (pt_history_sweep(history, recent, &ret_bytes[PT_TIER_RECENT]) < 0)
		return -ENOMEM;
	for (size_t i = pt_track_find(stacks, recent); i < stacks->spans.count; i++)
		ret_bytes[PT_TIER_RECENT] += pt_span_bytes(&stacks->spans.items[i]);
	ret_bytes[PT_TIER_BRANCHES] = pt_track_bytes(&history->branches);
	ret_bytes[PT_TIER_OLD] =
		pt_history_bytes(history) - ret_bytes[PT_TIER_RECENT] - ret_bytes[PT_TIER_BRANCHES];
	return 0;
}

/* What the tables leave, and a third whatever else the registry holds. */
static size_t room(const struct pt_history *history)
{
	size_t tables = pt_objects_bytes(history->dict.registry);

	return history->memory_bytes - pt_min(tables, history->memory_bytes / 3 * 2);
}

static const unsigned shares[PT_TIERS] = { 1, 3, 2 };
#define ALL_SHARES 6

/* Presses on the tier that is furthest over its share. Returns false if none can give more. */
static bool press(struct pt_history *history, const size_t bytes[PT_TIERS])
{
	int worst = -1;

	for (int tier = 0; tier < PT_TIERS; tier++) {
		if (history->pressure[tier] < MAX_PRESSURE && bytes[tier] &&
		    (worst < 0 || bytes[tier] / shares[tier] > bytes[worst] / shares[worst]))
			worst = tier;
	}
	if (worst >= 0)
		history->pressure[worst]++;
	return worst >= 0;
}

static void ease(struct pt_history *history, const size_t bytes[PT_TIERS])
{
	for (int tier = 0; tier < PT_TIERS; tier++) {
		if (bytes[tier] < room(history) / ALL_SHARES * shares[tier] / 2)
			history->pressure[tier] = history->pressure[tier] * 3 / 4;
	}
}

static bool is_due(const struct pt_history *history, uint64_t last_ms, uint64_t every_ms)
{
	return history->end_ms - last_ms >= every_ms; /* Also if the clock went back. */
}

int pt_history_age(struct pt_history *history)
{
	size_t bytes[PT_TIERS];

	if (is_due(history, history->aged_ms, FRESH_MS) && age_tracks(history) < 0)
		return -ENOMEM;

	/* Raised pressure must not outlast a burst by much. */
	uint64_t sweep_ms =
		history->pressure[PT_TIER_RECENT] > RECENT_MERGE_STEPS ? FRESH_MS : SWEEP_EVERY_MS;
	if (pt_history_bytes(history) <= room(history) &&
	    !is_due(history, history->swept_ms, sweep_ms))
		return 0;
	if (measure(history, bytes) < 0)
		return -ENOMEM;
	ease(history, bytes);

	/* Leave room, or every window would need a sweep. */
	while (pt_history_bytes(history) > room(history) / 6 * 5 &&
	       (press(history, bytes) || expire_oldest(history))) {
		if (age_tracks(history) < 0 || measure(history, bytes) < 0)
			return -ENOMEM;
	}
	return 0;
}
