#include "cli/relatives.h"

#include "base/pool.h"
#include "base/text.h"
#include "cli/render.h"

enum role {
	CALLER,
	SELF,
	CALLEE,
};

static const char *const role_names[] = { "caller", "self", "callee" };

struct relative {
	struct {
		uint32_t role, name;
	} key;
	json_int_t samples, weight;
};

struct family {
	struct pt_pool names;
	PT_TABLE(struct relative) relatives;
};

static void family_clear(struct family *family)
{
	pt_pool_clear(&family->names);
	pt_table_clear(&family->relatives);
}

size_t pt_frame_name_length(const char *frame)
{
	size_t length = strlen(frame), mark = strlen("_[k]");

	return length > mark && pt_skip_prefix(frame + length - mark, "_[") ? length - mark
									    : length;
}

static bool is_function(const json_t *frame, const char *function)
{
	const char *text = pt_json_string(frame);

	return pt_skip_prefix(text, function) && pt_frame_name_length(text) == strlen(function);
}

static int count(struct family *family, enum role role, const char *name, const json_t *row)
{
	struct relative wanted = { .key.role = role };

	if (pt_pool_add_text(&family->names, name, &wanted.key.name) < 0)
		return -ENOMEM;
	struct relative *relative = pt_table_put(&family->relatives, &wanted.key);
	if (!relative)
		return -ENOMEM;
	relative->samples += json_integer_value(json_object_get(row, "samples"));
	relative->weight += json_integer_value(json_object_get(row, "weight"));
	return 0;
}

/* Under recursion the outermost call has the caller, and the innermost the callee. */
static int count_stack(struct family *family, const char *function, const json_t *row)
{
	const json_t *stack = json_object_get(row, "stack"), *frame;
	size_t i, outer = SIZE_MAX, inner = 0;

	json_array_foreach(stack, i, frame) {
		if (is_function(frame, function)) {
			outer = pt_min(outer, i);
			inner = i;
		}
	}
	if (outer == SIZE_MAX)
		return 0;
	if (outer &&
	    count(family, CALLER, pt_json_string(json_array_get(stack, outer - 1)), row) < 0)
		return -ENOMEM;
	if (inner + 1 == json_array_size(stack))
		return count(family, SELF, function, row);
	return count(family, CALLEE, pt_json_string(json_array_get(stack, inner + 1)), row);
}

static int by_role_and_weight(const void *a, const void *b)
{
	const struct relative *one = a, *other = b;

	if (one->key.role != other->key.role)
		return pt_compare(one->key.role, other->key.role);
	if (one->weight != other->weight)
		return pt_compare(other->weight, one->weight);
	return pt_compare(one->key.name, other->key.name);
}

int pt_relatives_find(json_t *profile, const char *function)
{
	PT_SCOPED(family) family = { 0 };
	json_auto_t *rows = json_array();
	json_int_t samples = 0, weight = 0;
	const json_t *row;
	size_t i;

	if (count(&family, SELF, function, NULL) < 0)
		return -ENOMEM;
	json_array_foreach(json_object_get(profile, "rows"), i, row)
		if (count_stack(&family, function, row) < 0)
			return -ENOMEM;

	pt_vec_sort(&family.relatives, by_role_and_weight);
	pt_for_each(relative, &family.relatives) {
		samples += relative->key.role == CALLER ? 0 : relative->samples;
		weight += relative->key.role == CALLER ? 0 : relative->weight;
		if (json_array_append_new(
			    rows,
			    json_pack("{sssssIsI}", "role", role_names[relative->key.role],
				      "symbol", pt_pool_get(&family.names, relative->key.name),
				      "samples", relative->samples, "weight", relative->weight)) <
		    0)
			return -ENOMEM;
	}
	return json_object_update_new(profile, json_pack("{sOsIsI}", "rows", rows, "samples",
							 samples, "weight", weight)) < 0
		       ? -ENOMEM
		       : 0;
}

void pt_relatives_render(struct pt_page *page, const json_t *profile)
{
	double total = pt_json_get_number(profile, "weight");
	PT_SCOPED(pt_grid) grid = { .page = page };
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(profile, "rows"), i, row) {
		double weight = pt_json_get_number(row, "weight");
		bool self = pt_json_is(row, "role", "self");

		pt_grid_add_row(&grid);
		pt_buf_printf(pt_grid_cell(&grid, "ROLE", PT_COLUMN_WORD, 0), "%s%s",
			      self ? PT_BOLD : PT_DIM, pt_json_get_text(row, "role"));
		pt_render_share(&grid, "SHARE", total ? weight / total : 0);
		pt_render_bar(&grid, PT_GREEN, total ? weight / total : 0);
		pt_render_cores(&grid, profile, weight);
		pt_page_add_count(page, pt_grid_cell(&grid, "SAMPLES", PT_COLUMN_NUMBER, 6),
				  pt_json_get_number(row, "samples"));

		struct pt_buf *cell = pt_grid_cell(&grid, "FUNCTION", PT_COLUMN_NAME, 0);
		pt_buf_add_text(cell, self				  ? PT_BOLD "  "
				      : pt_json_is(row, "role", "callee") ? "    "
									  : "");
		pt_text_add_printable(cell, pt_json_get_text(row, "symbol"));
	}
	pt_grid_finish(&grid);
}
