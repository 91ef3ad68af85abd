#include <math.h>

#include "base/log.h"
#include "cli/backend.h"
#include "cli/compare.h"
#include "cli/output.h"
#include "cli/render.h"

struct side {
	const char *name;
	const char *input; /* NULL for the daemon. */
	struct pt_keys keys;
	struct pt_query query;
	json_t *profile;
};

static void side_clear(struct side *side)
{
	pt_keys_clear(&side->keys);
	pt_query_clear(&side->query);
	json_decref(side->profile);
}

/* The base has the shared keys, but for those that its own replace or contradict. */
static void derive_base(const struct pt_options *options, struct pt_keys *keys)
{
	const struct pt_keys *own = &options->base;

	pt_keys_add_all(keys, &options->keys);
	pt_for_each(key, &own->list)
		pt_keys_set(keys, key->name, NULL);
	if (pt_keys_have_time(own))
		pt_keys_set(keys, "last", NULL);
	if (pt_keys_get(own, "last")) {
		pt_keys_set(keys, "from", NULL);
		pt_keys_set(keys, "to", NULL);
	}
	pt_keys_add_all(keys, own);
}

static int prepare(struct pt_options *options, struct side *base, struct side *current,
		   struct pt_error *err)
{
	if (!options->base.list.count && !base->input)
		return pt_fail(err, -EINVAL,
			       "say what to compare with: --base-input FILE, or any query key as "
			       "--base-KEY, such as --base-from -2h --base-to -1h");
	if (base->input && current->input && pt_streq(base->input, current->input))
		base->input = NULL;
	if (!base->input)
		base->input = current->input;
	derive_base(options, &base->keys);
	pt_keys_add_all(&current->keys, &options->keys);

	int r = pt_question_prepare(options, &current->keys, &current->query, err);
	if (r >= 0)
		r = pt_question_prepare(options, &base->keys, &base->query, err);
	if (r < 0)
		return r;
	if (current->query.format != PT_FORMAT_JSON || base->query.format != PT_FORMAT_JSON)
		return pt_fail(err, -EINVAL, "the format of a diff is table or json");
	if (current->query.view != base->query.view)
		return pt_fail(err, -EINVAL, "both sides of a diff need the same view");
	return 0;
}

static int fetch(const struct pt_options *options, struct pt_backend *backend, struct side *side,
		 struct pt_error *err)
{
	const json_t *warning;
	size_t i;

	if (options->table && !side->input && !pt_keys_have_time(&side->keys))
		pt_keys_set(&side->keys, "last", "1m");
	int r = pt_backend_ask_all_rows(backend, &side->keys, side->query.view, &side->profile,
					err);
	if (r < 0)
		return r;

	json_array_foreach(json_object_get(side->profile, "warnings"), i, warning)
		pt_log(LOG_WARNING, "%s: %s", side->name, pt_json_get_text(warning, "message"));
	if (pt_json_get_number(side->profile, pt_profile_measure(side->profile)) <= 0)
		return pt_fail(err, -ENODATA,
			       "the %s profile is empty, so it has no shares to compare; widen its "
			       "range or its filters",
			       side->name);
	return 0;
}

static int fetch_both(const struct pt_options *options, struct side *base, struct side *current,
		      struct pt_error *err)
{
	bool shared = base->input == current->input, base_whole = !pt_keys_have_time(&base->keys);
	bool whole = !pt_keys_have_time(&current->keys) && (base_whole || !shared);
	PT_AUTO(pt_backend) backend = NULL;

	int r = pt_backend_new(options, current->input, whole, &backend, err);
	if (r >= 0)
		r = fetch(options, backend, current, err);
	if (r < 0)
		return r;

	const char *event = pt_json_get_text(current->profile, "event");
	bool chosen = pt_keys_get(&base->keys, "event");
	if (!shared) {
		pt_backend_free(PT_MOVE(backend));
		r = pt_backend_new(options, base->input, base_whole, &backend, err);
	} else if (!chosen) {
		pt_keys_set(&base->keys, "event", event);
	}
	if (r >= 0)
		r = fetch(options, backend, base, err);
	if (r >= 0 && !chosen && !pt_json_is(base->profile, "event", event))
		pt_log(LOG_WARNING, "the base is of %s and the current profile of %s; see --event",
		       pt_json_get_text(base->profile, "event"), event);
	return r;
}

static void add_row(struct pt_grid *grid, const json_t *diff, const json_t *row, double largest)
{
	double change = pt_json_get_number(row, "change");
	const char *style = !change || json_is_false(json_object_get(row, "significant")) ? PT_DIM
			    : change > 0						  ? PT_RED
					 : PT_GREEN;

	pt_grid_add_row(grid);
	pt_buf_printf(pt_grid_cell(grid, "CHANGE", PT_COLUMN_NUMBER, 0), "%s%+.1f%%", style,
		      change * 100);
	pt_render_bar(grid, style, largest ? fabs(change) / largest : 0);
	pt_markup_add_share(pt_grid_cell(grid, "BASE", PT_COLUMN_NUMBER, 0),
			    pt_json_get_number(row, "base_share"));
	pt_markup_add_share(pt_grid_cell(grid, "NOW", PT_COLUMN_NUMBER, 0),
			    pt_json_get_number(row, "share"));

	double before = pt_profile_cores(json_object_get(diff, "base"),
					 pt_json_get_number(row, "base_weight"));
	double after = pt_profile_cores(json_object_get(diff, "current"),
					pt_json_get_number(row, "weight"));
	if (before >= 0 && after >= 0)
		pt_buf_printf(pt_grid_cell(grid, "CORES", PT_COLUMN_NUMBER, 2), "%.2f %s %.2f",
			      before, grid->page->unicode ? "→" : "->", after);
}

static void render(struct pt_page *page, const json_t *diff)
{
	const json_t *other = json_object_get(diff, "other"), *row;
	PT_SCOPED(pt_grid) grid = { .page = page };
	double largest = 0;
	size_t i;

	pt_render_heading(page, "Base  ", json_object_get(diff, "base"));
	pt_render_heading(page, "Now   ", json_object_get(diff, "current"));
	pt_buf_add_char(&page->text, '\n');
	json_array_foreach(json_object_get(diff, "rows"), i, row)
		largest = fmax(largest, fabs(pt_json_get_number(row, "change")));
	json_array_foreach(json_object_get(diff, "rows"), i, row) {
		add_row(&grid, diff, row, largest);
		pt_render_identity(&grid, row);
	}
	if (pt_json_get_number(other, "share") || pt_json_get_number(other, "base_share")) {
		add_row(&grid, diff, other, 0);
		pt_render_other(&grid);
	}
	pt_grid_finish(&grid);
}

static int add_bytes(const char *data, size_t size, void *buf)
{
	pt_buf_add(buf, data, size);
	return 0;
}

static int run(struct pt_options *options, struct pt_error *err)
{
	PT_SCOPED(side) base = { "base", pt_keys_get(&options->own, "base-input") };
	PT_SCOPED(side) current = { "current", pt_keys_get(&options->own, "input") };
	PT_SCOPED(pt_output) output = { 0 };
	PT_SCOPED(pt_buf) text = { 0 };

	base.query.route = current.query.route = PT_ROUTE_PROFILE;
	int r = prepare(options, &base, &current, err);
	if (r >= 0)
		r = pt_output_open(&output, options, err);
	if (r >= 0)
		r = fetch_both(options, &base, &current, err);
	if (r < 0)
		return r;

	json_auto_t *diff = pt_compare_profiles(base.profile, current.profile, current.query.limit);
	if (!diff)
		return pt_fail_memory(err);
	if (options->table) {
		render(&output.page, diff);
		return pt_output_write_page(&output, err);
	}
	if (json_dump_callback(diff, add_bytes, &text, JSON_REAL_PRECISION(12)) < 0)
		return pt_fail_memory(err);
	pt_buf_add_char(&text, '\n');
	return pt_output_write(&output, &text, err);
}

static const struct pt_option base_input_option = {
	"base-input", 0, "FILE",
	"the recording to compare with. Each query key has a --base- form too; the keys that the "
	"base does not set are shared"
};

const struct pt_command pt_command_diff = {
	.name = "diff",
	.summary = "Compare two ranges, filters or recordings, and show what grew",
	.usage = "Usage: perftap diff [OPTION]... --base-KEY VALUE...\n"
		 "       perftap diff [OPTION]... --base-input FILE [-i FILE]\n",
	.examples = "  perftap diff --last 10m --base-from -2h --base-to -1h\n"
		    "  perftap diff --unit app-canary --base-unit app\n"
		    "  perftap diff -i new.data --base-input old.data\n",
	.options = (const struct pt_option *const[]){ &pt_option_input, &base_input_option,
						      &pt_option_symbols, &pt_option_memory,
						      &pt_option_output, NULL },
	.routes = 1 << PT_ROUTE_PROFILE,
	.formats = "table (default) or json",
	.takes_base_keys = true,
	.run = run,
};
