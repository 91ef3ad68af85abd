#include "profile/result.h"

size_t pt_result_path(const struct pt_result *result, uint32_t path,
		      uint32_t ret_symbols[static PT_PATH_MAX_DEPTH])
{
	size_t depth = 0;

	for (; path; path = pt_path_at(result, path)->key.parent)
		ret_symbols[depth++] = pt_path_at(result, path)->key.symbol;
	return depth;
}

int pt_result_expand(struct pt_result *result, const pt_id_set *locations)
{
	struct pt_history *history = result->selection->history;
	int rc = pt_symbols_expand(&history->symbols, &history->dict, locations);

	result->lines_failed |= rc < 0;
	return rc == -ENOMEM ? rc : 0;
}

static int compare_objects(const struct pt_result *result, uint32_t a, uint32_t b)
{
	const struct pt_known_object *known = result->selection->history->dict.objects.items;

	if (a == b)
		return 0;
	return strcmp(known[a].object->path, known[b].object->path)
		       ?: pt_compare(known[a].arrival, known[b].arrival);
}

static int compare_frames(const struct pt_result *result, pt_frame a, pt_frame b)
{
	return compare_objects(result, pt_frame_object(a), pt_frame_object(b)) ?: pt_compare(a, b);
}

static int compare_symbols(const struct pt_result *result, uint32_t a, uint32_t b)
{
	const struct pt_symbols *symbols = &result->selection->history->symbols;

	if (a == b || !a || !b)
		return pt_compare(a, b);

	const struct pt_symbol *x = pt_symbol_at(symbols, a), *y = pt_symbol_at(symbols, b);
	return strcmp(pt_symbols_text(symbols, x->key.name), pt_symbols_text(symbols, y->key.name)) ?:
	       pt_compare(x->key.level, y->key.level) ?:
	       pt_compare(x->key.line, y->key.line)   ?:
	       compare_objects(result, x->object, y->object) ?:
							pt_compare(a, b);
}

struct sorting {
	const struct pt_result *result;
	uint32_t *depths; /* Of each path. */
};

/* By their frames from the root; a stack comes before those that it begins. */
static int compare_paths(const struct sorting *sorting, uint32_t a, uint32_t b)
{
	const struct pt_result *result = sorting->result;
	int by_depth = pt_compare(sorting->depths[a], sorting->depths[b]);

	for (uint32_t depth = sorting->depths[a]; depth > sorting->depths[b]; depth--)
		a = pt_path_at(result, a)->key.parent;
	for (uint32_t depth = sorting->depths[b]; depth > sorting->depths[a]; depth--)
		b = pt_path_at(result, b)->key.parent;
	while (a != b) {
		const struct pt_path_key *x = &pt_path_at(result, a)->key;
		const struct pt_path_key *y = &pt_path_at(result, b)->key;

		if (x->parent == y->parent)
			return compare_symbols(result, x->symbol, y->symbol);
		a = x->parent;
		b = y->parent;
	}
	return by_depth;
}

static uint64_t sort_value(const struct pt_row *row, enum pt_sort sort)
{
	switch (sort) {
	case PT_SORT_COUNT:
		return row->count;
	case PT_SORT_MISPREDICTED:
		return row->mispredicted;
	case PT_SORT_CYCLES:
		return row->cycles;
	case PT_SORT_TOTAL:
		return row->total_weight;
	default:
		return row->weight;
	}
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct sorting *sorting = context;
	const struct pt_result *result = sorting->result;
	const struct pt_query *query = result->selection->query;
	const struct pt_row_key *a = first, *b = second;
	int order = pt_compare(sort_value(second, query->sort), sort_value(first, query->sort));

	order = order ?: pt_group_compare(result->selection, a->group, b->group);
	if (order || query->view == PT_VIEW_TOTALS)
		return order;
	if (query->view == PT_VIEW_STACKS)
		return compare_paths(sorting, a->id, b->id);
	if (query->view == PT_VIEW_FUNCTIONS || query->view == PT_VIEW_CALLS)
		return compare_symbols(result, a->id, b->id)
			       ?: compare_symbols(result, a->to, b->to);
	return compare_frames(result, a->from, b->from) ?: compare_frames(result, a->to, b->to);
}

/* Leaves the best `limit` rows, in order. Candidates gather behind the best so far and are sorted
 * in now and then, so that most rows of a large result take one comparison. */
static void keep_best(struct sorting *sorting, struct pt_row *rows, size_t count, size_t limit)
{
	size_t kept = limit;

	qsort_r(rows, limit, sizeof(*rows), compare_rows, sorting);
	for (size_t i = limit; i < count; i++) {
		if (compare_rows(&rows[i], &rows[limit - 1], sorting) < 0)
			rows[kept++] = rows[i];
		if (kept > limit && (kept == 2 * limit || i + 1 == count)) {
			qsort_r(rows, kept, sizeof(*rows), compare_rows, sorting);
			kept = limit;
		}
	}
}

static int rank(struct pt_result *result)
{
	const struct pt_query *query = result->selection->query;
	PT_AUTO_FREE uint32_t *depths = calloc(result->paths.count + 1, sizeof(*depths));
	struct sorting sorting = { result, depths };
	size_t limit = pt_min(query->limit ?: SIZE_MAX, result->rows.count);

	if (!depths)
		return -ENOMEM;
	for (uint32_t id = 1; id <= result->paths.count; id++)
		depths[id] = depths[pt_path_at(result, id)->key.parent] + 1;
	if (limit)
		keep_best(&sorting, result->rows.items, result->rows.count, limit);
	result->rows.count = limit;

	result->other.samples = result->samples;
	result->other.weight = result->weight;
	result->other.count = result->count;
	pt_for_each(row, &result->rows) {
		if (pt_view_is_of_branches(query->view)) {
			result->other.count -= row->count;
		} else {
			result->other.samples -= row->samples;
			result->other.weight -= row->weight;
		}
	}
	return 0;
}

int pt_result_init(struct pt_result *result, struct pt_selection *selection, struct pt_range range)
{
	const struct pt_query *query = selection->query;
	bool of_branches =
		pt_view_is_of_branches(query->view) && !pt_format_is_for_compilers(query->format);

	*result = (struct pt_result){
		.selection = selection,
		.range = range,
		.unfiltered = pt_range_tally(selection->track, range, selection->event),
	};
	pt_for_each_span(span, selection->track, range)
		result->level = pt_max(result->level, span->level);

	int rc = pt_result_add_samples(result);
	if (rc == 0 && of_branches)
		rc = pt_result_add_branches(result);
	if (rc == 0)
		rc = rank(result);
	if (rc == 0 && of_branches)
		rc = pt_result_annotate_branches(result);
	return selection->failed ? -ENOMEM : rc;
}

void pt_result_clear(struct pt_result *result)
{
	pt_table_clear(&result->rows);
	pt_table_clear(&result->paths);
}
