/* The views of branches: branches, blocks and calls. All derive from (from, to, next from). */
#include "profile/result.h"

static pt_frame canonical(const struct pt_selection *selection, pt_frame frame)
{
	return pt_frame_make(pt_frame_level(frame), pt_selection_object(selection, frame)->same,
			     pt_frame_offset(frame));
}

/* 0 without memory. */
static uint32_t symbol_at(struct pt_selection *selection, pt_frame frame)
{
	struct pt_history *history = selection->history;
	uint32_t location =
		pt_dictionary_location(&history->dict, pt_selection_nameable(selection, frame));
	uint32_t symbol = location ? pt_symbols_of(&history->symbols, &history->dict, location) : 0;

	selection->failed |= !symbol;
	return symbol;
}

static bool frame_matches(struct pt_selection *selection, pt_frame frame)
{
	uint32_t symbol = symbol_at(selection, frame);

	return symbol && pt_selection_matches(selection, symbol);
}

static bool ends_pass(struct pt_selection *selection, pt_frame a, pt_frame b)
{
	if (!pt_selection_object(selection, a)->passes &&
	    !pt_selection_object(selection, b)->passes)
		return false;
	return !selection->query->filters[PT_FIELD_MATCH].count || frame_matches(selection, a) ||
	       frame_matches(selection, b);
}

/* With `runs`, it is the run after each branch that must pass the filters. */
PT_INLINE int visit_rows(struct pt_result *result, bool runs, pt_branch_visitor *visit,
			 void *context)
{
	struct pt_selection *selection = result->selection;
	struct pt_branch_count row;
	struct pt_branch_key *key = &row.key;

	pt_for_each_span(span, selection->track, result->range) {
		for (struct pt_unpacker rows = pt_unpack(&span->branches);
		     pt_unpack_branch(&rows, &row);) {
			key->who = pt_selection_group(selection, key->who);
			if (key->who == PT_GROUP_NONE || (runs && !key->next) ||
			    !ends_pass(selection, runs ? key->next : key->from, key->to))
				continue;
			key->who = pt_selection_regroup(selection, key->who,
							runs ? key->to : key->from);
			if (key->who == PT_GROUP_NONE)
				return -ENOMEM;
			key->from = canonical(selection, key->from);
			key->to = canonical(selection, key->to);
			key->next = key->next ? canonical(selection, key->next) : PT_NO_FRAME;

			int rc = visit(context, &row);
			if (rc < 0)
				return rc;
		}
	}
	return 0;
}

int pt_result_visit_branches(struct pt_result *result, pt_branch_visitor *visit, void *context)
{
	return visit_rows(result, false, visit, context);
}

#define QUEUE_ROWS 32

/* Sums wait here, so that the table can be warmed for many at once. */
struct queue {
	struct pt_result *result;
	struct pt_row rows[QUEUE_ROWS];
	size_t count;
};

static int flush(struct queue *queue)
{
	struct pt_result *result = queue->result;

	for (int stage = 0; stage < 2 && pt_table_is_cold(&result->rows); stage++) {
		for (size_t i = 0; i < queue->count; i++)
			pt_table_warm(&result->rows, &queue->rows[i].key, stage);
	}
	for (const struct pt_row *sum = queue->rows; sum < queue->rows + queue->count; sum++) {
		struct pt_row *row = pt_table_put(&result->rows, &sum->key);

		if (!row)
			return -ENOMEM;
		row->count += sum->count;
		row->cycles += sum->cycles;
		row->mispredicted += sum->mispredicted;
		row->type = row->type ?: sum->type;
	}
	queue->count = 0;
	return 0;
}

static int add_count(struct queue *queue, const struct pt_row_key *key,
		     const struct pt_branch_count *branch, uint64_t cycles)
{
	queue->result->count += branch->count;
	if (branch->key.type & PT_BRANCH_EVICTED) {
		queue->result->other.evicted += branch->count;
		return 0;
	}
	queue->rows[queue->count++] = (struct pt_row){ .key = *key,
						       .count = branch->count,
						       .cycles = cycles,
						       .mispredicted = branch->mispredicted,
						       .type = branch->key.type };
	return queue->count == QUEUE_ROWS ? flush(queue) : 0;
}

static int add_edge(void *queue, const struct pt_branch_count *branch)
{
	struct pt_row_key key = { branch->key.who, 0, branch->key.from, branch->key.to };

	return add_count(queue, &key, branch, branch->cycles);
}

static int add_block(void *queue, const struct pt_branch_count *branch)
{
	struct pt_row_key key = { branch->key.who, 0, branch->key.to, branch->key.next };

	return add_count(queue, &key, branch, branch->run_cycles);
}

static bool is_call(const struct pt_selection *selection, const struct pt_branch_key *branch)
{
	const uint64_t calls =
		PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_CALL | PERF_SAMPLE_BRANCH_ANY_CALL;
	const uint64_t others = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_RETURN |
				PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP;
	const struct pt_history *history = selection->history;
	uint64_t filter = history->report.events.items[selection->event].layout.branch_sample_type;
	uint64_t offset = pt_frame_offset(branch->to), start;
	unsigned type = branch->type & ~PT_BRANCH_EVICTED;

	if (type != PERF_BR_UNKNOWN)
		return type == PERF_BR_CALL || type == PERF_BR_IND_CALL ||
		       type == PERF_BR_COND_CALL;
	if ((filter & calls) && !(filter & others))
		return true;

	struct pt_object *object = pt_selection_namer(selection, branch->to);
	return object->loaded && offset != PT_NO_OFFSET &&
	       pt_object_function_start(object, offset, &start) && start == offset;
}

static int add_call(void *context, const struct pt_branch_count *branch)
{
	struct queue *queue = context;
	struct pt_result *result = queue->result;

	if (!is_call(result->selection, &branch->key))
		return 0;

	struct pt_row_key key = { .group = branch->key.who,
				  .id = symbol_at(result->selection, branch->key.from),
				  .to = symbol_at(result->selection, branch->key.to) };
	return key.id && key.to ? add_count(queue, &key, branch, 0) : -ENOMEM;
}

int pt_result_add_branches(struct pt_result *result)
{
	enum pt_view view = result->selection->query->view;
	struct queue queue = { result };
	int rc;

	if (view == PT_VIEW_BLOCKS)
		rc = visit_rows(result, true, add_block, &queue);
	else
		rc = visit_rows(result, false, view == PT_VIEW_CALLS ? add_call : add_edge, &queue);
	return rc < 0 ? rc : flush(&queue);
}

/* The source of a row's branch. Runs pass a stretch of these, so each marks only its two ends. */
struct source {
	uint32_t group;
	pt_frame frame;
	struct pt_row *row;
	uint64_t reached_step, taken_step;
};

struct sources {
	struct source *items; /* With one more at the end. */
	size_t count;
};

static int compare_sources(const void *first, const void *second)
{
	const struct source *a = first, *b = second;

	return pt_compare(a->group, b->group) ?: pt_compare(a->frame, b->frame);
}

static struct source *first_source_from(const struct sources *sources, uint32_t group,
					pt_frame frame)
{
	const struct source wanted = { group, frame };
	size_t low = 0, high = sources->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_sources(&sources->items[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return &sources->items[low];
}

static int add_run(void *context, const struct pt_branch_count *run)
{
	const struct sources *sources = context;
	const struct pt_branch_key *key = &run->key;
	struct source *first = first_source_from(sources, key->who, key->to);

	if (first->group != key->who || first->frame > key->next)
		return 0;

	struct source *end = first_source_from(sources, key->who, key->next + 1);
	first->reached_step += run->count;
	end->reached_step -= run->count;
	first_source_from(sources, key->who, key->next)->taken_step += run->count;
	end->taken_step -= run->count;
	return 0;
}

static int add_taken_shares(struct pt_result *result)
{
	PT_AUTO_FREE struct source *items = calloc(result->rows.count + 1, sizeof(*items));
	struct sources sources = { items };
	uint64_t reached = 0, taken = 0;

	if (!items)
		return -ENOMEM;
	pt_for_each(row, &result->rows) {
		if (pt_frame_offset(row->key.from) != PT_NO_OFFSET)
			items[sources.count++] =
				(struct source){ row->key.group, row->key.from, row };
	}
	qsort(items, sources.count, sizeof(*items), compare_sources);

	int rc = visit_rows(result, true, add_run, &sources);
	for (size_t i = 0; i < sources.count; i++) {
		items[i].row->reached = reached += items[i].reached_step;
		items[i].row->taken = taken += items[i].taken_step;
	}
	return rc;
}

static int add_lines(struct pt_result *result)
{
	struct pt_dictionary *dict = &result->selection->history->dict;
	pt_id_set locations = { 0 };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < 2 * result->rows.count; i++) {
		const struct pt_row_key *key = &result->rows.items[i / 2].key;
		uint32_t location = pt_dictionary_location(dict, i % 2 ? key->to : key->from);

		if (!location || !pt_table_put(&locations, &location))
			rc = -ENOMEM;
	}
	if (rc == 0)
		rc = pt_result_expand(result, &locations);
	pt_table_clear(&locations);
	return rc;
}

uint32_t pt_result_line(const struct pt_result *result, pt_frame frame)
{
	const struct pt_history *history = result->selection->history;
	const struct pt_location *location =
		pt_table_get(&history->dict.locations, &(struct pt_location_key){ .frame = frame });
	uint32_t id = location ? location - history->dict.locations.items + 1 : 0;
	const struct pt_expansion *lines = pt_table_get(&history->symbols.expansions, &id);

	return lines && lines->count ? history->symbols.expanded.items[lines->first] : 0;
}

int pt_result_annotate_branches(struct pt_result *result)
{
	const struct pt_query *query = result->selection->query;

	if (query->view == PT_VIEW_BRANCHES && add_taken_shares(result) < 0)
		return -ENOMEM;
	return query->expand_inline && query->view != PT_VIEW_CALLS ? add_lines(result) : 0;
}
