#include "profile/collector.h"

#include <poll.h>

#include "base/clock.h"
#include "profile/counting.h"
#include "unwind/held.h"

#define SEAL_DELAY_MS 100
#define JUMP_MS 100 /* A smaller change of the wall clock is not worth a new era. */
#define RETRY_MS 5
#define CENSUS_MS 10000
#define UNLIMITED_BATCH_BYTES (256 * PT_MIB)
/* How long the end waits for the indexer: a daemon must stop promptly, a report must be right. */
#define DAEMON_PATIENCE_MS 2000
#define REPORT_PATIENCE_MS 60000

struct window {
	uint64_t key;
};

struct pt_collector {
	struct pt_sink sink;
	struct pt_collector_options options;
	struct pt_counting counting;

	struct pt_era era;
	int64_t wall_offset_ns;	    /* The source's, when the era began. */
	bool started;		    /* The first window is known; a recording's takes a while. */
	uint64_t open_window;	    /* The oldest one that is not sealed. */
	uint64_t first_ms, last_ms; /* The extremes of all times seen. */
	uint64_t advanced_ms, census_ms;
	PT_TABLE(struct window) filled; /* The unsealed windows that hold something. */
	struct {
		uint64_t window, from_ms, to_ms;
	} recent; /* The last sample's window, which saves two divisions. */

	struct pt_held held;
	bool impatient; /* The end has waited long enough for them. */
	uint64_t progress, late;
	pt_id_set sampled; /* Thread IDs. */
};

struct pt_budget pt_budget_split(size_t memory_bytes)
{
	size_t part = memory_bytes / 16;

	return (struct pt_budget){ .history_bytes = 11 * part,
				   .tables_bytes = 7 * part,
				   .held_bytes = part,
				   .replies_bytes = 4 * part };
}

static struct pt_collector *collector_of(struct pt_sink *sink)
{
	return pt_container_of(sink, struct pt_collector, sink);
}

static uint64_t wall_ms(const struct pt_collector *c, uint64_t time_ns)
{
	int64_t offset_ns = c->started ? c->wall_offset_ns : c->options.source->wall_offset_ns;
	int64_t wall_ns = (int64_t)(time_ns + (uint64_t)offset_ns);

	return wall_ns > 0 ? (uint64_t)wall_ns / PT_NS_PER_MS : 0;
}

/* Finds where something that happened at `ms` counts: in the open window if its own is sealed. */
static int find_window(struct pt_collector *c, uint64_t ms, uint64_t *ret)
{
	c->first_ms = pt_min(c->first_ms, ms);
	c->last_ms = pt_max(c->last_ms, ms);
	if (!c->options.whole && (ms < c->recent.from_ms || ms >= c->recent.to_ms)) {
		uint64_t window = pt_max(pt_era_window(&c->era, ms), c->open_window);

		if (!pt_table_put(&c->filled, &window))
			return -ENOMEM;
		c->recent.window = window;
		c->recent.to_ms = pt_era_end_ms(&c->era, window);
		c->recent.from_ms = c->recent.to_ms - c->era.window_ms;
	}
	*ret = c->recent.window;
	return 0;
}

/* Tells the history which sampled threads are left, so that it can merge the others. */
static int take_census(struct pt_collector *c, struct pt_batch *batch)
{
	pt_for_each(site, &batch->sites) {
		if (!pt_table_put(&c->sampled, &site->tid) ||
		    !pt_table_put(&c->sampled, &site->pid))
			return -ENOMEM;
	}
	if (!batch->sealed_ms || batch->sealed_ms - c->census_ms < CENSUS_MS)
		return 0;

	for (size_t i = c->sampled.count; i-- > 0;) {
		struct pt_member *id = &c->sampled.items[i];

		if (!pt_tasks_alive(c->counting.tasks, id->key))
			pt_table_remove(&c->sampled, id);
		else if (!pt_table_put(&batch->living, &id->key))
			return -ENOMEM;
	}
	pt_table_reindex(&c->sampled);
	batch->has_living = true;
	c->census_ms = batch->sealed_ms;
	return 0;
}

static int new_batch(struct pt_collector *c)
{
	c->counting.batch = calloc(1, sizeof(*c->counting.batch));
	if (!c->counting.batch)
		return -ENOMEM;
	c->counting.batch->objects = c->options.objects;
	c->counting.batch->whole = c->options.whole;
	return 0;
}

static int hand_over(struct pt_collector *c)
{
	const struct pt_source *source = c->options.source;
	struct pt_batch *batch = c->counting.batch;
	struct pt_report *report = &batch->report;

	report->live = source->live;
	memcpy(report->host, source->host, sizeof(report->host));
	memcpy(report->warning, source->warning, sizeof(report->warning));
	report->totals = source->totals;
	report->window_ms = c->era.window_ms;
	report->late = c->late;
	report->held = c->held.samples.count;
	report->held_bytes = pt_held_bytes(&c->held);
	report->tasks_bytes = pt_tasks_bytes(c->counting.tasks);
	pt_for_each(event, &source->events) {
		if (pt_vec_push(&report->events, *event) < 0)
			return -ENOMEM;
	}
	if (take_census(c, batch) < 0)
		return -ENOMEM;

	int rc = c->options.take(c->options.context, PT_MOVE(c->counting.batch));
	return rc < 0 ? rc : new_batch(c);
}

static void begin_era(struct pt_collector *c, uint64_t first_window, uint64_t from_ms)
{
	c->era = (struct pt_era){ first_window, from_ms, c->options.window_ms };
	c->counting.batch->era = c->era;
	c->wall_offset_ns = c->options.source->wall_offset_ns;
	c->open_window = first_window;
	c->started = true;
}

static void start(struct pt_collector *c, uint64_t ms)
{
	begin_era(c, pt_era_window(&c->era, ms),
		  c->options.whole ? ms : ms - ms % c->options.window_ms);
}

/* Seals every window before `open_window`, in one batch. */
static int seal(struct pt_collector *c, uint64_t open_window)
{
	struct pt_batch *batch = c->counting.batch;
	int64_t jump_ms =
		(c->options.source->wall_offset_ns - c->wall_offset_ns) / (int64_t)PT_NS_PER_MS;

	batch->open_window = c->open_window = open_window;
	batch->sealed_ms =
		c->options.whole ? c->last_ms + 1 : pt_era_end_ms(&c->era, open_window - 1);
	c->recent.to_ms = 0;
	if (!c->options.whole && c->options.source->live &&
	    (llabs(jump_ms) >= JUMP_MS || c->options.window_ms != c->era.window_ms)) {
		begin_era(c, open_window, batch->sealed_ms + (uint64_t)jump_ms);
		c->advanced_ms += (uint64_t)jump_ms;
		c->last_ms = c->advanced_ms;
	}
	return hand_over(c);
}

static int compare_windows(const void *a, const void *b)
{
	return pt_compare(((const struct window *)b)->key, ((const struct window *)a)->key);
}

static int seal_until(struct pt_collector *c, uint64_t open_window)
{
	int rc = 0;

	if (open_window <= c->open_window)
		return 0;
	pt_vec_sort(&c->filled, compare_windows);
	while (rc == 0 && c->filled.count) {
		uint64_t oldest = c->filled.items[c->filled.count - 1].key;

		if (oldest >= open_window)
			break;
		c->filled.count--;
		if (!c->options.source->live && oldest + 1 < open_window)
			rc = seal(c, oldest + 1);
	}
	pt_table_reindex(&c->filled);
	return rc < 0 ? rc : seal(c, open_window);
}

static int count(struct pt_collector *c, uint32_t event, const struct pt_layout *layout,
		 const struct pt_sample *sample, bool impatient)
{
	struct pt_unwind_input input = { .event_id = event,
					 .event = &c->options.source->events.items[event],
					 .layout = layout,
					 .sample = sample,
					 .impatient = impatient };
	uint64_t window;

	int rc = find_window(c, wall_ms(c, sample->time_ns), &window);
	if (rc == 0)
		rc = pt_count_sample(&c->counting, &input, window);
	if (rc < 0 || !c->counting.grew)
		return rc;

	size_t limit = c->options.held_bytes ? c->options.held_bytes : UNLIMITED_BATCH_BYTES;
	c->counting.grew = false;
	return pt_batch_bytes(c->counting.batch) > limit ? hand_over(c) : 0;
}

static int take_held(void *context, uint32_t event, const struct pt_layout *layout,
		     const struct pt_sample *sample)
{
	struct pt_collector *c = context;

	return count(c, event, layout, sample, c->impatient);
}

static int retry_held(struct pt_collector *c)
{
	uint64_t progress = pt_objects_progress(c->options.objects);

	if (progress == c->progress && !c->impatient)
		return 0;
	c->progress = progress;
	return pt_held_offer(&c->held, take_held, c);
}

static int on_sample(struct pt_sink *sink, uint32_t event, const struct pt_layout *layout,
		     const struct pt_sample *sample)
{
	struct pt_collector *c = collector_of(sink);
	bool full = c->held.samples.count && c->options.held_bytes &&
		    pt_held_bytes(&c->held) >= c->options.held_bytes;
	uint64_t ms = wall_ms(c, sample->time_ns);

	if (pt_unlikely(ms < c->advanced_ms) && !c->options.whole)
		c->late += pt_era_window(&c->era, ms) < c->open_window;

	int rc = count(c, event, layout, sample, full);
	return rc == -EAGAIN ? pt_held_add(&c->held, c->options.source->arch, event, layout, sample)
			     : rc;
}

static int on_sideband(struct pt_sink *sink, const struct pt_sideband *sideband)
{
	return pt_tasks_apply(collector_of(sink)->counting.tasks, sideband);
}

static int on_lost(struct pt_sink *sink, uint32_t event, uint64_t time_ns, uint64_t count)
{
	struct pt_collector *c = collector_of(sink);
	uint64_t window;

	int rc = find_window(c, wall_ms(c, time_ns), &window);
	return rc < 0 ? rc : pt_count_lost(&c->counting, event, window, count);
}

static int on_advance(struct pt_sink *sink, uint64_t time_ns)
{
	struct pt_collector *c = collector_of(sink);
	bool live = c->options.source->live;
	uint64_t ms = wall_ms(c, time_ns);

	int rc = retry_held(c);
	if (rc < 0)
		return rc;
	pt_for_each(held, &c->held.samples)
		time_ns = pt_min(time_ns, held->time_ns);
	pt_tasks_forget(c->counting.tasks, time_ns);

	c->advanced_ms = ms;
	if (live)
		c->last_ms = pt_max(c->last_ms, ms);
	if (c->options.whole || (!c->started && ms <= c->first_ms))
		return 0;
	if (!c->started)
		start(c, c->first_ms);
	/* A recording ends with its last sample, whatever time the source then claims. */
	ms = live ? ms - pt_min(ms, SEAL_DELAY_MS) : pt_min(ms, c->last_ms);
	return seal_until(c, pt_era_window(&c->era, ms));
}

static int finish(struct pt_collector *c)
{
	uint64_t patience_ms = c->options.whole ? REPORT_PATIENCE_MS : DAEMON_PATIENCE_MS;
	uint64_t deadline_ns = pt_now_ns() + patience_ms * PT_NS_PER_MS;

	while (c->held.samples.count) {
		c->impatient = pt_now_ns() >= deadline_ns;

		int rc = retry_held(c);
		if (rc < 0)
			return rc;
		if (c->held.samples.count)
			poll(NULL, 0, 1);
	}
	if (!c->started)
		start(c, pt_min(c->first_ms, c->last_ms));

	uint64_t last_window = pt_max(pt_era_window(&c->era, c->last_ms), c->open_window);
	pt_for_each(window, &c->filled)
		last_window = pt_max(last_window, window->key);

	int rc = c->options.whole || c->options.source->live ? 0 : seal_until(c, last_window);
	if (rc < 0)
		return rc;
	c->counting.batch->report.finished = true;
	return seal(c, last_window + 1);
}

/* A pass at the window's end gives the indexer until the seal for whatever is new in it. */
static uint64_t next_pass_ns(const struct pt_collector *c)
{
	uint64_t now_ns = pt_now_ns(), due_ms;

	if (c->held.samples.count)
		return now_ns + RETRY_MS * PT_NS_PER_MS;
	if (c->options.whole) /* Soon enough to find most files through their processes. */
		return now_ns + SEAL_DELAY_MS * PT_NS_PER_MS;
	due_ms = pt_era_end_ms(&c->era, c->open_window);
	if (c->advanced_ms >= due_ms)
		due_ms += SEAL_DELAY_MS;
	return due_ms * PT_NS_PER_MS - (uint64_t)c->wall_offset_ns;
}

int pt_collector_step(struct pt_collector *c, int wake_fd, struct pt_error *err)
{
	int rc = pt_source_pump(c->options.source, &c->sink, next_pass_ns(c), wake_fd, err);

	if (rc == 0)
		rc = finish(c);
	return rc == -ENOMEM ? pt_fail_memory(err) : rc;
}

int pt_collector_new(const struct pt_collector_options *options, struct pt_collector **ret,
		     struct pt_error *err)
{
	PT_AUTO(pt_collector) c = calloc(1, sizeof(*c));
	if (!c)
		return pt_fail_memory(err);

	c->sink = (struct pt_sink){ on_sideband, on_sample, on_lost, on_advance };
	c->options = *options;
	c->era = (struct pt_era){ .first_window = 1, .window_ms = options->window_ms };
	c->first_ms = UINT64_MAX;
	if (new_batch(c) < 0 || pt_tasks_new(options->objects, &c->counting.tasks) < 0 ||
	    pt_unwinder_new(options->objects, options->source, &c->counting.unwinder) < 0)
		return pt_fail_memory(err);

	if (options->source->live)
		start(c, wall_ms(c, pt_now_ns()));
	int rc = hand_over(c);
	if (rc < 0)
		return pt_fail(err, rc, "cannot start collecting: %s", strerror(-rc));
	*ret = PT_MOVE(c);
	return 0;
}

void pt_collector_free(struct pt_collector *c)
{
	if (!c)
		return;
	pt_held_clear(&c->held);
	pt_table_clear(&c->filled);
	pt_table_clear(&c->sampled);
	pt_batch_free(c->counting.batch);
	pt_unwinder_free(c->counting.unwinder);
	pt_tasks_free(c->counting.tasks);
	free(c);
}

struct pt_sink *pt_collector_sink(struct pt_collector *c)
{
	return &c->sink;
}

void pt_collector_configure(struct pt_collector *c, uint64_t window_ms, size_t held_bytes)
{
	c->options.window_ms = window_ms;
	c->options.held_bytes = held_bytes;
}
