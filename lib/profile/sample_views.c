/* The views of samples: totals, functions and stacks. Rows are first summed by stack, so that each
 * distinct stack is walked once however many windows it is in. */
#include "profile/digest.h"
#include "profile/result.h"
#include "unwind/unwind.h"

#define NAMELESS_MIN_SHARE 100 /* Worth a warning from one sample in so many. */

struct view {
	struct pt_result *result;
	struct pt_selection *selection;
	const struct pt_query *query;
	struct pt_dictionary *dict;
	struct pt_symbols *symbols;
	bool needs_names;
	PT_TABLE(struct pt_stack_count) sums; /* `who` is a group. */
	PT_TABLE(struct pt_row) lines;	      /* `id` is a line's symbol. */
	pt_id_set locations;
	uint64_t *object_samples;
	uint32_t rootless_hint; /* For rows without a stack. */

	/* The stack at hand, leaf first. */
	uint32_t frames[PT_PATH_MAX_DEPTH];
	size_t depth;
	bool overflowed;
};

static void view_free(struct view *view)
{
	if (!view)
		return;
	pt_table_clear(&view->sums);
	pt_table_clear(&view->lines);
	pt_table_clear(&view->locations);
	free(view->object_samples);
	free(view);
}
PT_DEFINE_AUTO(view);

static struct pt_stack_count *find_sum(struct view *view, const struct pt_stack_key *key)
{
	uint32_t *hint =
		key->stack ? &pt_node_at(view->dict, key->stack)->hint : &view->rootless_hint;

	if (*hint < view->sums.count &&
	    pt_key_equal(&view->sums.items[*hint].key, key, sizeof(*key)))
		return &view->sums.items[*hint];

	struct pt_stack_count *sum = pt_table_put(&view->sums, key);
	if (sum)
		*hint = sum - view->sums.items;
	return sum;
}

static int sum_rows(struct view *view, bool needs_stacks)
{
	struct pt_range range = view->result->range;
	struct pt_stack_count row;
	uint64_t unread = 0; /* The first such window. */

	pt_for_each_span(span, view->selection->track, range) {
		const struct pt_span *read =
			pt_digest_for(view->selection, range, span, needs_stacks);

		if (span->first < unread ||
		    (read == span && !pt_span_tally(span, view->selection->event)->samples))
			continue;
		unread = read->last + 1;
		for (struct pt_unpacker rows = pt_unpack(&read->stacks);
		     pt_unpack_stack(&rows, &row);) {
			row.key.who = pt_selection_group(view->selection, row.key.who);
			if (row.key.who == PT_GROUP_NONE)
				continue;
			if (!needs_stacks)
				row.key.stack = 0;

			struct pt_stack_count *sum = find_sum(view, &row.key);
			if (!sum)
				return -ENOMEM;
			sum->samples += row.samples;
			sum->weight += row.weight;
		}
	}
	return 0;
}

static int expand_locations(struct view *view)
{
	pt_for_each(sum, &view->sums) {
		for (uint32_t id = sum->key.stack; id;
		     id = pt_node_at(view->dict, id)->key.parent) {
			if (!pt_table_put(&view->locations,
					  &pt_node_at(view->dict, id)->key.location))
				return -ENOMEM;
		}
	}
	return pt_result_expand(view->result, &view->locations);
}

static int name_stack(struct view *view, uint32_t stack)
{
	struct pt_symbols *symbols = view->symbols;
	struct pt_dictionary *dict = view->dict;
	size_t depth = 0;
	bool expand = view->query->expand_inline;

	for (; stack; stack = pt_node_at(dict, stack)->key.parent) {
		uint32_t location = pt_node_at(dict, stack)->key.location;
		const struct pt_expansion *lines =
			expand ? pt_table_get(&symbols->expansions, &location) : NULL;

		if (lines && lines->count) {
			if (depth + lines->count > PT_PATH_MAX_DEPTH - PT_STACK_MAX_FRAMES - 1)
				break;
			memcpy(&view->frames[depth], &symbols->expanded.items[lines->first],
			       lines->count * sizeof(uint32_t));
			depth += lines->count;
		} else if (!(view->frames[depth++] = pt_symbols_of(symbols, dict, location))) {
			return -ENOMEM;
		}
	}
	view->depth = depth;
	view->overflowed = stack != 0;
	return 0;
}

static bool stack_matches(const struct view *view)
{
	for (size_t i = 0; i < view->depth; i++) {
		if (pt_selection_matches(view->selection, view->frames[i]))
			return true;
	}
	return false;
}

static int add_to_row(struct pt_result *result, struct pt_row_key key,
		      const struct pt_stack_count *sum)
{
	struct pt_row *row = pt_table_put(&result->rows, &key);

	if (!row)
		return -ENOMEM;
	row->samples += sum->samples;
	row->weight += sum->weight;
	return 0;
}

static struct pt_row *find_function_row(struct view *view, uint32_t group, uint32_t function)
{
	struct pt_result *result = view->result;
	uint32_t *hint = &pt_symbol_at(view->symbols, function)->hint;
	struct pt_row_key key = { group, function };

	if (*hint < result->rows.count && result->rows.items[*hint].key.id == function &&
	    result->rows.items[*hint].key.group == group)
		return &result->rows.items[*hint];

	struct pt_row *row = pt_table_put(&result->rows, &key);
	if (row)
		*hint = row - result->rows.items;
	return row;
}

/* A function's line is the one that is on the stack most. */
static int note_line(struct view *view, struct pt_row *row, uint32_t symbol, uint64_t weight)
{
	struct pt_row *line =
		pt_table_put(&view->lines, &((struct pt_row_key){ row->key.group, symbol }));

	if (!line)
		return -ENOMEM;
	line->weight += weight;
	if (line->weight >= row->line_weight) {
		row->line = symbol;
		row->line_weight = line->weight;
	}
	return 0;
}

static int add_functions(struct view *view, uint32_t group, const struct pt_stack_count *sum)
{
	const uint64_t samples = sum->samples, weight = sum->weight;
	const uint32_t mark = sum - view->sums.items + 1;

	for (size_t i = 0, depth = view->depth; i < depth; i++) {
		uint32_t symbol = view->frames[i];
		uint32_t function = pt_symbol_at(view->symbols, symbol)->function;
		struct pt_row *row = find_function_row(view, group, function);

		if (!row)
			return -ENOMEM;
		if (i == 0) {
			row->samples += samples;
			row->weight += weight;
		}

		/* Recursion counts once. Multiplied, as a branch on this is often mispredicted. */
		bool first = row->mark != mark;
		row->mark = mark;
		row->total_samples += first * samples;
		row->total_weight += first * weight;
		if (symbol != function && first && note_line(view, row, symbol, weight) < 0)
			return -ENOMEM;
	}
	return 0;
}

static uint32_t extend_path(struct pt_result *result, uint32_t parent, uint32_t symbol)
{
	struct pt_path *path =
		pt_table_put(&result->paths, &((struct pt_path_key){ parent, symbol }));

	return path ? path - result->paths.items + 1 : 0;
}

/* Stacks merge as far as the format cannot tell them apart. */
static uint32_t as_shown(const struct view *view, uint32_t symbol)
{
	enum pt_format format = view->query->format;

	if (format == PT_FORMAT_PPROF)
		return symbol;
	if (format == PT_FORMAT_FOLDED || format == PT_FORMAT_TREE)
		symbol = pt_symbol_at(view->symbols, symbol)->function;
	return pt_symbol_at(view->symbols, symbol)->label;
}

static int add_path(struct view *view, uint32_t group, const struct pt_stack_count *sum)
{
	uint32_t path = 0;

	if ((sum->key.flags || view->overflowed) && !(path = extend_path(view->result, 0, 0)))
		return -ENOMEM;
	for (size_t i = view->depth; i-- > 0;) {
		path = extend_path(view->result, path, as_shown(view, view->frames[i]));
		if (!path)
			return -ENOMEM;
	}
	return add_to_row(view->result, (struct pt_row_key){ group, path }, sum);
}

static int add_sum(struct view *view, const struct pt_stack_count *sum)
{
	const struct pt_query *query = view->query;
	struct pt_result *result = view->result;
	uint32_t group = sum->key.who, stack = sum->key.stack;

	if (sum->key.flags & PT_STACK_SHED)
		result->shed_samples += sum->samples;
	if (stack) {
		pt_frame leaf =
			pt_location_at(view->dict, pt_node_at(view->dict, stack)->key.location)
				->key.frame;

		if (!pt_selection_object(view->selection, leaf)->passes)
			return 0;
		if (view->needs_names && name_stack(view, stack) < 0)
			return -ENOMEM;
		if (query->filters[PT_FIELD_MATCH].count && !stack_matches(view))
			return 0;
		group = pt_selection_regroup(view->selection, group, leaf);
		if (group == PT_GROUP_NONE)
			return -ENOMEM;
		view->object_samples[pt_frame_object(leaf)] += sum->samples;
	} else if (query->filters[PT_FIELD_OBJECT].count || query->filters[PT_FIELD_MATCH].count) {
		return 0;
	}

	result->samples += sum->samples;
	result->weight += sum->weight;
	if (sum->key.flags & PT_STACK_TRUNCATED)
		result->truncated += sum->samples;
	if (pt_view_is_of_branches(query->view))
		return 0;
	if (query->view == PT_VIEW_TOTALS && (stack || !view->selection->by_object))
		return add_to_row(result, (struct pt_row_key){ group }, sum);
	if (!stack) {
		result->other.evicted += sum->samples;
		return 0;
	}
	return query->view == PT_VIEW_STACKS ? add_path(view, group, sum)
					     : add_functions(view, group, sum);
}

static void find_nameless(const struct view *view)
{
	struct pt_result *result = view->result;

	for (uint32_t id = 0; id < view->dict->objects.count; id++) {
		const struct pt_object *object = view->dict->objects.items[id].object;
		uint64_t samples = view->object_samples[id];

		if (samples > result->nameless_samples && object->loaded && object->problem &&
		    samples >= result->samples / NAMELESS_MIN_SHARE) {
			result->nameless = id;
			result->nameless_samples = samples;
		}
	}
}

int pt_result_add_samples(struct pt_result *result)
{
	struct pt_selection *selection = result->selection;
	const struct pt_query *query = selection->query;
	PT_AUTO(view) view = calloc(1, sizeof(*view));

	if (!view)
		return -ENOMEM;
	view->result = result;
	view->selection = selection;
	view->query = query;
	view->dict = &selection->history->dict;
	view->symbols = &selection->history->symbols;
	view->needs_names = query->view == PT_VIEW_FUNCTIONS || query->view == PT_VIEW_STACKS ||
			    query->filters[PT_FIELD_MATCH].count;
	view->object_samples = calloc(view->dict->objects.count, sizeof(*view->object_samples));

	bool needs_stacks = view->needs_names || query->view != PT_VIEW_TOTALS ||
			    selection->by_object || query->filters[PT_FIELD_OBJECT].count;
	if (!view->object_samples || sum_rows(view, needs_stacks) < 0)
		return -ENOMEM;
	if (view->needs_names && query->expand_inline && expand_locations(view) < 0)
		return -ENOMEM;
	pt_for_each(sum, &view->sums) {
		if (add_sum(view, sum) < 0)
			return -ENOMEM;
	}
	if (query->view != PT_VIEW_TOTALS)
		find_nameless(view);
	return 0;
}
