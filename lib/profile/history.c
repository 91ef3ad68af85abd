#include "profile/shed.h"
#include "unwind/unwind.h"

#define MAX_UNITS 1000 /* Label sets must stay bounded. */

int pt_history_new(struct pt_objects *objects, size_t memory_bytes, struct pt_history **ret,
		   struct pt_error *err)
{
	PT_AUTO(pt_history) history = calloc(1, sizeof(*history));

	if (!history || pt_dictionary_init(&history->dict, objects) < 0)
		return pt_fail_memory(err);
	history->memory_bytes = memory_bytes;
	history->first_seq = 1;
	*ret = PT_MOVE(history);
	return 0;
}

static void clear_track(struct pt_track *track)
{
	pt_for_each(span, &track->spans)
		pt_span_clear(span);
	pt_vec_clear(&track->spans);
}

void pt_history_free(struct pt_history *history)
{
	if (!history)
		return;
	clear_track(&history->stacks);
	clear_track(&history->branches);
	for (size_t i = 0; i < PT_DIGESTS; i++)
		clear_track(&history->digests[i]);
	pt_symbols_clear(&history->symbols);
	pt_dictionary_clear(&history->dict);
	pt_vec_clear(&history->report.events);
	pt_vec_clear(&history->calendar);
	pt_vec_clear(&history->totals);
	pt_table_clear(&history->unit_totals);
	pt_pool_clear(&history->units);
	pt_table_clear(&history->living);
	free(history);
}

void pt_history_set_memory(struct pt_history *history, size_t memory_bytes)
{
	history->memory_bytes = memory_bytes;
}

uint64_t pt_history_seq(const struct pt_history *history)
{
	return pt_history_seq_of(history, history->open_window) - 1;
}

size_t pt_track_find(const struct pt_track *track, uint64_t window)
{
	size_t low = 0, high = track->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (track->spans.items[middle].last < window)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct pt_span *pt_track_insert(struct pt_track *track, size_t index)
{
	if (pt_vec_reserve(&track->spans, 1) < 0)
		return NULL;

	struct pt_span *span = &track->spans.items[index];
	memmove(span + 1, span, (track->spans.count++ - index) * sizeof(*span));
	*span = (struct pt_span){ 0 };
	return span;
}

void pt_track_remove(struct pt_track *track, size_t index, size_t count)
{
	if (!count)
		return;

	struct pt_span *first = &track->spans.items[index];
	for (size_t i = 0; i < count; i++)
		pt_span_clear(&first[i]);
	track->spans.count -= count;
	memmove(first, first + count, (track->spans.count - index) * sizeof(*first));
}

size_t pt_track_bytes(const struct pt_track *track)
{
	size_t bytes = 0;

	pt_for_each(span, &track->spans)
		bytes += pt_span_bytes(span);
	return bytes;
}

size_t pt_history_bytes(const struct pt_history *history)
{
	size_t bytes = pt_track_bytes(&history->stacks) + pt_track_bytes(&history->branches) +
		       pt_dictionary_bytes(&history->dict) + pt_symbols_bytes(&history->symbols);

	for (size_t i = 0; i < PT_DIGESTS; i++)
		bytes += pt_track_bytes(&history->digests[i]);
	return bytes;
}

/* The span of an unsealed window, made if need be. That may move the others. */
static struct pt_span *open_span(struct pt_track *track, uint64_t window)
{
	size_t index = pt_track_find(track, window);

	if (index < track->spans.count && track->spans.items[index].first <= window)
		return &track->spans.items[index];

	struct pt_span *span = pt_track_insert(track, index);
	if (span)
		span->first = span->last = window;
	return span;
}

/* Where the rows of one site go. */
struct target {
	uint32_t context;
	struct pt_span *stacks, *branches;
};

static int copy_text(struct pt_history *history, const struct pt_batch *batch, uint32_t id,
		     uint32_t *ret)
{
	return pt_pool_add_text(&history->dict.texts, pt_pool_get(&batch->texts, id), ret);
}

static bool wants_branch_span(const struct pt_history *history, const struct pt_site *site)
{
	return site->key.event == PT_NO_EVENT ||
	       pt_event_has_branches(&history->report.events.items[site->key.event]);
}

static int add_site(struct pt_history *history, const struct pt_batch *batch,
		    const struct pt_site *site, struct target *ret)
{
	struct pt_context_key key = { site->key.event, site->pid, site->tid };

	ret->stacks = open_span(&history->stacks, site->key.window);
	if (!ret->stacks || pt_span_add_tally(ret->stacks, key.event, &site->tally) < 0)
		return -ENOMEM;
	if (wants_branch_span(history, site)) {
		ret->branches = open_span(&history->branches, site->key.window);
		if (!ret->branches || pt_span_add_tally(ret->branches, key.event, &site->tally) < 0)
			return -ENOMEM;
	}
	if (!site->tally.samples)
		return 0;

	if (copy_text(history, batch, site->comm, &key.comm) < 0 ||
	    copy_text(history, batch, site->process, &key.process) < 0 ||
	    copy_text(history, batch, site->cgroup, &key.cgroup) < 0)
		return -ENOMEM;
	ret->context = pt_dictionary_context(&history->dict, &key);
	return ret->context ? 0 : -ENOMEM;
}

static int add_sites(struct pt_history *history, const struct pt_batch *batch,
		     struct target *targets)
{
	/* Spans move when one is made, so make them all first. */
	pt_for_each(site, &batch->sites) {
		if (!open_span(&history->stacks, site->key.window) ||
		    (wants_branch_span(history, site) &&
		     !open_span(&history->branches, site->key.window)))
			return -ENOMEM;
	}
	for (size_t i = 0; i < batch->sites.count; i++) {
		if (add_site(history, batch, &batch->sites.items[i], &targets[i]) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Branches are named when somebody asks, so their names must last until then. */
static int keep_name(struct pt_dictionary *dict, pt_frame *frame)
{
	struct pt_object *object = pt_dictionary_object(dict, *frame);
	uint64_t offset = pt_frame_offset(*frame);

	if (pt_likely(object->kind != PT_OBJECT_ANON)) {
		pt_object_keep_name(object, offset);
		return 0;
	}
	object = pt_object_freeze(object, offset);
	if (!object)
		return -ENOMEM;
	*frame = pt_frame_make(pt_frame_level(*frame), object->id, offset);

	int rc = pt_dictionary_hold(dict, object->id);
	pt_object_unref(object);
	return rc;
}

static int add_rows(struct pt_history *history, const struct pt_batch *batch)
{
	struct pt_dictionary *dict = &history->dict;
	PT_AUTO_FREE struct target *targets = calloc(batch->sites.count + 1, sizeof(*targets));
	PT_AUTO_FREE uint32_t *nodes = calloc(batch->stacks.entries.count + 1, sizeof(*nodes));

	if (!targets || !nodes)
		return -ENOMEM;
	pt_for_each(id, &batch->object_ids) {
		if (pt_dictionary_hold(dict, id->key) < 0)
			return -ENOMEM;
	}
	pt_objects_settle(dict->registry);
	if (add_sites(history, batch, targets) < 0 ||
	    pt_dictionary_add_stacks(dict, &batch->stacks, nodes) < 0)
		return -ENOMEM;

	pt_for_each(count, &batch->stack_counts) {
		const struct target *target = &targets[count->key.who];
		struct pt_stack_count row = *count;

		row.key.who = target->context;
		row.key.stack = nodes[row.key.stack];
		pt_span_add_stack(target->stacks, &row);
		if (!target->branches)
			continue;
		row.key.stack =
			pt_dictionary_node(dict, 0, pt_node_at(dict, row.key.stack)->key.location);
		if (!row.key.stack)
			return -ENOMEM;
		pt_span_add_stack(target->branches, &row);
	}
	pt_for_each(count, &batch->branch_counts) {
		const struct target *target = &targets[count->key.who];
		struct pt_branch_count row = *count;

		row.key.who = target->context;
		if (keep_name(dict, &row.key.from) < 0 || keep_name(dict, &row.key.to) < 0)
			return -ENOMEM;
		if (row.key.next)
			row.key.next = pt_frame_at(row.key.to, pt_frame_offset(row.key.next));
		pt_span_add_branch(target->branches, &row);
	}
	return 0;
}

/* Checks the spans that a batch added to, and keeps one that many batches add to from growing. */
static int tidy_open_spans(struct pt_history *history, struct pt_track *track)
{
	for (size_t i = pt_track_find(track, history->open_window); i < track->spans.count; i++) {
		struct pt_span *span = &track->spans.items[i];

		if (span->stacks.error || span->branches.error || pt_span_tidy(history, span) < 0)
			return -ENOMEM;
	}
	return 0;
}

static struct pt_unit_total *unit_total(struct pt_history *history, uint32_t context_id)
{
	const struct pt_context *context = pt_context_at(&history->dict, context_id);
	const char *unit = pt_dictionary_text(&history->dict, context->stable_unit);
	struct pt_unit_key key = { .event = context->key.event };

	if (unit && history->units.entries.count >= MAX_UNITS &&
	    !pt_pool_find(&history->units, unit, strlen(unit)))
		unit = "[other]";
	if (pt_pool_add_text(&history->units, unit, &key.unit) < 0)
		return NULL;
	return pt_table_put(&history->unit_totals, &key);
}

static int add_to_totals(struct pt_history *history, const struct pt_span *span)
{
	struct pt_unpacker rows = pt_unpack(&span->stacks);
	struct pt_unit_total *total = NULL;
	struct pt_stack_count row;
	uint32_t context = 0;

	pt_for_each(known, &span->tallies) {
		history->lost += known->tally.lost;
		if (known->event != PT_NO_EVENT)
			pt_tally_add(&history->totals.items[known->event], &known->tally);
	}
	while (pt_unpack_stack(&rows, &row)) {
		if (row.key.who != context)
			total = unit_total(history, row.key.who);
		if (!total)
			return -ENOMEM;
		context = row.key.who;
		total->samples += row.samples;
		total->weight += row.weight;
	}
	return 0;
}

static int seal_track(struct pt_history *history, struct pt_track *track,
		      const struct pt_batch *batch)
{
	for (size_t i = pt_track_find(track, history->open_window);
	     i < track->spans.count && track->spans.items[i].last < batch->open_window; i++) {
		struct pt_span *span = &track->spans.items[i];

		if (batch->whole) {
			span->first = history->first_window;
			span->last = batch->open_window - 1;
		}
		pt_span_shrink(span);
		if (track == &history->stacks && add_to_totals(history, span) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int take_report(struct pt_history *history, struct pt_batch *batch)
{
	pt_vec_clear(&history->report.events);
	history->report = batch->report;
	memset(&batch->report.events, 0, sizeof(batch->report.events));
	while (history->totals.count < history->report.events.count) {
		if (pt_vec_push(&history->totals, (struct pt_tally){ 0 }) < 0)
			return -ENOMEM;
	}
	if (batch->has_living) {
		pt_table_clear(&history->living);
		history->living = batch->living;
		memset(&batch->living, 0, sizeof(batch->living));
		history->census_window = batch->open_window;
	}
	return 0;
}

static int begin_era(struct pt_history *history, const struct pt_batch *batch)
{
	const struct pt_era *era = &batch->era;

	if (!history->calendar.count) {
		history->first_window = era->first_window;
		history->stacks.first_window = history->branches.first_window = era->first_window;
		history->first_seq = pt_max(era->from_ms, 1);
		history->end_ms = era->from_ms;
		if (!batch->whole)
			history->open_window = era->first_window;
	}
	return pt_calendar_add(&history->calendar, era);
}

int pt_history_take(void *context, struct pt_batch *taken)
{
	struct pt_history *history = context;
	PT_AUTO(pt_batch) batch = taken;

	if (take_report(history, batch) < 0 ||
	    (batch->era.window_ms && begin_era(history, batch) < 0))
		return -ENOMEM;
	if (batch->sites.count &&
	    (add_rows(history, batch) < 0 || tidy_open_spans(history, &history->stacks) < 0 ||
	     tidy_open_spans(history, &history->branches) < 0))
		return -ENOMEM;
	if (batch->sealed_ms) {
		if (seal_track(history, &history->stacks, batch) < 0 ||
		    seal_track(history, &history->branches, batch) < 0)
			return -ENOMEM;
		history->open_window = batch->open_window;
		history->end_ms = batch->whole ? batch->sealed_ms
					       : pt_calendar_end_ms(&history->calendar,
								    batch->open_window - 1);
	}
	pt_batch_free(PT_MOVE(batch));
	return history->memory_bytes ? pt_history_age(history) : 0;
}
