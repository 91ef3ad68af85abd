#include "cli/render.h"

#include <math.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"

#define EPOCH_YEAR_MS (UINT64_C(365) * 24 * 3600 * 1000)
#define CONTAINER_ID_SHOWN 12

const char *const pt_group_fields[] = { "pod_uid", "container", "unit", "cgroup", "pid",
					"process", "tid",	"comm", NULL };
static const char *const group_titles[] = { "POD", "CONTAINER", "UNIT", "CGROUP",
					    "PID", "PROCESS",	"TID",	"THREAD" };

const char *pt_profile_measure(const json_t *profile)
{
	return pt_json_has(profile, "count") ? "count" : "weight";
}

static uint64_t duration_ms(const json_t *profile)
{
	return (uint64_t)pt_json_get_number(profile, "duration_ms");
}

double pt_profile_cores(const json_t *profile, double weight)
{
	if (!pt_json_is(profile, "weight_unit", "nanoseconds") || pt_json_has(profile, "count"))
		return -1;

	uint64_t ms = duration_ms(profile);
	return ms ? weight / 1e6 / (double)ms : -1;
}

void pt_profile_trim(json_t *profile, const struct pt_keys *keys)
{
	const char *sort = pt_keys_get(keys, "sort");
	json_t *rows = json_object_get(profile, "rows");

	if (!pt_json_is(profile, "view", "functions") || (sort && strcasecmp(sort, "total") == 0))
		return;
	for (size_t i = json_array_size(rows); i-- > 0;)
		if (!pt_json_get_number(json_array_get(rows, i), "samples"))
			json_array_remove(rows, i);
}

static double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

void pt_render_totals(const struct pt_page *page, const json_t *profile, struct pt_buf *out)
{
	double weight = pt_json_get_number(profile, "weight"),
	       cores = pt_profile_cores(profile, weight);
	double samples = pt_json_get_number(profile, "samples");

	pt_buf_add_text(out, PT_BOLD);
	pt_text_add_printable(out, pt_json_get_text(profile, "event"));
	pt_buf_add_text(out, json_is_true(json_object_get(profile, "emulated")) ? PT_PLAIN
				     " (emulated): "
										: PT_PLAIN ": ");
	pt_page_add_counted(page, out, samples, "sample");
	if (!samples)
		return;
	if (pt_json_has(profile, "count")) {
		pt_buf_add_text(out, ", ");
		pt_page_add_count(page, out, pt_json_get_number(profile, "count"));
		pt_buf_printf(out, " %s",
			      pt_json_is(profile, "view", "calls")    ? "calls"
			      : pt_json_is(profile, "view", "blocks") ? "blocks"
								      : "branches");
	} else if (cores >= 0) {
		pt_buf_printf(out, ", %.2f cores", cores);
	} else if (weight != samples && pt_json_is(profile, "weight_unit", "events")) {
		pt_buf_add_text(out, ", ");
		pt_page_add_counted(page, out, weight, "event");
	}
}

static bool is_same_day(uint64_t a_ms, uint64_t b_ms)
{
	time_t a = (time_t)(a_ms / 1000), b = (time_t)(b_ms / 1000);
	struct tm one, other;

	return localtime_r(&a, &one) && localtime_r(&b, &other) && one.tm_year == other.tm_year &&
	       one.tm_yday == other.tm_yday;
}

void pt_render_range(const json_t *profile, struct pt_buf *out)
{
	uint64_t from = pt_json_get_time_ms(profile, "from"), ms = duration_ms(profile);

	if (!ms)
		return;
	pt_buf_add_text(out, " over ");
	pt_markup_add_duration(out, ms);
	if (from < EPOCH_YEAR_MS) /* A recording with no clock data. */
		return;
	pt_buf_add_text(out, PT_DIM " (");
	pt_markup_add_time(out, from, !is_same_day(from, time(NULL) * UINT64_C(1000)));
	pt_buf_add_text(out, " to ");
	pt_markup_add_time(out, from + ms, !is_same_day(from, from + ms));
	pt_buf_add_text(out, ")" PT_PLAIN);
}

void pt_render_losses(const struct pt_page *page, const json_t *profile, struct pt_buf *out)
{
	double lost = pt_json_get_number(profile, "lost");
	double truncated = ratio(pt_json_get_number(profile, "truncated"),
				 pt_json_get_number(profile, "samples"));

	if (lost) {
		pt_buf_add_text(out, PT_RED);
		pt_page_add_counted(page, out, lost, "record");
		pt_buf_add_text(out, " lost" PT_PLAIN);
	}
	if (truncated && !pt_json_has(profile, "count")) {
		pt_buf_printf(out, "%s%s", lost ? ", " : "", truncated >= 0.01 ? PT_YELLOW : "");
		pt_markup_add_share(out, truncated);
		pt_buf_add_text(out, " of stacks truncated" PT_PLAIN);
	}
}

void pt_render_heading(struct pt_page *page, const char *label, const json_t *profile)
{
	PT_SCOPED(pt_buf) line = { 0 };

	pt_buf_add_text(&line, label);
	pt_render_totals(page, profile, &line);
	pt_render_range(profile, &line);
	pt_page_add_paragraph(page, &line);

	pt_buf_truncate(&line, 0);
	pt_buf_printf(&line, "%*s", (int)strlen(label), "");
	pt_render_losses(page, profile, &line);
	if (line.size > strlen(label))
		pt_page_add_paragraph(page, &line);
}

static struct pt_buf *number_cell(struct pt_grid *grid, const char *title, unsigned spare)
{
	return pt_grid_cell(grid, title, PT_COLUMN_NUMBER, spare);
}

/* These three leave the cell empty if the row does not have the field. */
static void add_count(struct pt_grid *grid, const char *title, unsigned spare, const json_t *row,
		      const char *key)
{
	struct pt_buf *cell = number_cell(grid, title, spare);

	if (pt_json_has(row, key))
		pt_page_add_count(grid->page, cell, pt_json_get_number(row, key));
}

static void add_ratio(struct pt_buf *cell, const json_t *row, const char *key, double whole)
{
	if (pt_json_has(row, key))
		pt_markup_add_share(cell, ratio(pt_json_get_number(row, key), whole));
}

static void add_object(struct pt_grid *grid, const char *title, unsigned spare, const json_t *row,
		       const char *key)
{
	struct pt_buf *cell = pt_grid_cell(grid, title, PT_COLUMN_LABEL, spare);

	pt_buf_add_text(cell, PT_DIM);
	pt_text_add_printable(cell, pt_base_name(pt_json_get_text(row, key)));
}

void pt_render_bar(struct pt_grid *grid, const char *style, double filled)
{
	struct pt_buf *cell = pt_grid_cell(grid, "", PT_COLUMN_WORD, 5);

	pt_buf_add_text(cell, style);
	pt_page_add_bar(grid->page, cell, filled);
}

void pt_render_share(struct pt_grid *grid, const char *title, double share)
{
	struct pt_buf *cell = number_cell(grid, title, 0);

	/* As wide as 100.0%, so that the columns of a live table stand still. */
	pt_buf_add_text(cell, share < 0.0005 || share >= 0.9995 ? "" : share < 0.0995 ? "  " : " ");
	pt_markup_add_share(cell, share);
}

void pt_render_cores(struct pt_grid *grid, const json_t *profile, double weight)
{
	double cores = pt_profile_cores(profile, weight);

	if (cores > 0 && cores < 0.005)
		pt_buf_add_text(number_cell(grid, "CORES", 2), "<0.01");
	else if (cores >= 0)
		pt_buf_printf(number_cell(grid, "CORES", 2), "%.2f", cores);
}

static void add_groups(struct pt_grid *grid, const json_t *row, enum pt_column_kind kind)
{
	for (size_t i = 0; pt_group_fields[i]; i++) {
		const char *field = pt_group_fields[i];
		const json_t *value = json_object_get(row, field);
		if (!value)
			continue;

		bool is_id = pt_streq(field, "pid") || pt_streq(field, "tid");
		struct pt_buf *cell =
			pt_grid_cell(grid, group_titles[i], is_id ? PT_COLUMN_NUMBER : kind, 0);
		char id[CONTAINER_ID_SHOWN + 1] = "";

		if (json_is_null(value))
			pt_buf_add_text(cell, PT_DIM "-");
		else if (is_id)
			pt_buf_printf(cell, "%.0f", json_number_value(value));
		else if (pt_streq(field, "container"))
			pt_text_add_printable(
				cell, strncat(id, pt_json_string(value), CONTAINER_ID_SHOWN));
		else
			pt_text_add_printable(cell, pt_json_string(value));
	}
}

static void add_source_line(struct pt_buf *cell, const json_t *place)
{
	if (!pt_json_has(place, "file"))
		return;
	pt_buf_add_text(cell, " " PT_DIM);
	pt_text_add_printable(cell, pt_base_name(pt_json_get_text(place, "file")));
	if (pt_json_has(place, "line"))
		pt_buf_printf(cell, ":%.0f", pt_json_get_number(place, "line"));
}

/* A function with no symbol is called after its object, as in "libfoo.so+0x1a20". */
static bool is_named(const json_t *location)
{
	const char *rest = pt_skip_prefix(pt_json_get_text(location, "symbol"),
					  pt_base_name(pt_json_get_text(location, "object")));

	return pt_json_has(location, "symbol_offset") && !(rest && pt_skip_prefix(rest, "+0x"));
}

static void add_location(struct pt_grid *grid, const char *title, const json_t *location)
{
	struct pt_buf *cell = pt_grid_cell(grid, title, PT_COLUMN_NAME, 0);
	bool named = is_named(location);
	const char *offset = pt_json_get_text(location, named ? "symbol_offset" : "offset");

	pt_text_add_printable(cell, named ? pt_json_get_text(location, "symbol")
					  : pt_base_name(pt_json_get_text(location, "object")));
	if (*offset && !(named && pt_streq(offset, "0x0"))) {
		pt_buf_add_text(cell, PT_DIM "+");
		pt_text_add_printable(cell, offset);
	}
	add_source_line(cell, location);
}

/* Leaf first, as the root is what can best be spared. */
static void add_stack(struct pt_grid *grid, const json_t *stack)
{
	struct pt_buf *cell = pt_grid_cell(grid, "STACK", PT_COLUMN_STACK, 0);

	for (size_t depth = json_array_size(stack), i = depth; i-- > 0;) {
		const char *frame = pt_json_string(json_array_get(stack, i));

		if (i + 1 < depth)
			pt_buf_add_text(cell, grid->page->unicode ? PT_DIM " ← " : PT_DIM " < ");
		pt_buf_add_text(cell, pt_streq(frame, "[truncated]") ? PT_YELLOW
				      : i + 1 == depth		     ? PT_BOLD
				      : strstr(frame, "_[k]")	     ? PT_CYAN
								     : PT_PLAIN);
		pt_text_add_printable(cell, frame);
	}
}

static void add_function(struct pt_grid *grid, const char *title, const json_t *row,
			 const char *key, const char *object_key)
{
	struct pt_buf *cell = pt_grid_cell(grid, title, PT_COLUMN_NAME, 0);

	if (pt_json_is(row, object_key, "[kernel]"))
		pt_buf_add_text(cell, PT_CYAN);
	pt_text_add_printable(cell, pt_json_get_text(row, key));
	add_source_line(cell, row);
}

static void add_ends(struct pt_grid *grid, const json_t *row, const char *const names[4])
{
	const json_t *first = json_object_get(row, names[0]);

	if (!pt_json_has(row, "object"))
		add_object(grid, "OBJECT", 7, is_named(first) ? first : NULL, "object");
	add_location(grid, names[1], first);
	add_location(grid, names[3], json_object_get(row, names[2]));
}

void pt_render_identity(struct pt_grid *grid, const json_t *row)
{
	static const char *const branch[] = { "from", "FROM", "to", "TO" };
	static const char *const block[] = { "start", "START", "end", "END" };
	bool only_groups = !json_object_get(row, "symbol") && !json_object_get(row, "stack") &&
			   !json_object_get(row, "count");

	add_groups(grid, row, only_groups ? PT_COLUMN_NAME : PT_COLUMN_LABEL);
	if (only_groups && pt_json_has(row, "object"))
		pt_text_add_printable(pt_grid_cell(grid, "OBJECT", PT_COLUMN_NAME, 0),
				      pt_json_get_text(row, "object"));
	else if (pt_json_has(row, "object"))
		add_object(grid, "OBJECT", 1, row, "object");

	if (json_object_get(row, "symbol")) {
		add_function(grid, "FUNCTION", row, "symbol", "object");
	} else if (pt_json_has(row, "stack")) {
		add_stack(grid, json_object_get(row, "stack"));
	} else if (json_object_get(row, "caller")) {
		if (!pt_json_has(row, "object"))
			add_object(grid, "OBJECT", 7, row, "caller_object");
		add_function(grid, "CALLER", row, "caller", "caller_object");
		add_function(grid, "CALLEE", row, "callee", "callee_object");
	} else if (pt_json_has(row, "from")) {
		add_ends(grid, row, branch);
	} else if (pt_json_has(row, "start")) {
		add_ends(grid, row, block);
	}
}

void pt_render_other(struct pt_grid *grid)
{
	const char *title = "NAME";

	for (size_t i = grid->n_columns; i-- > 0;)
		if (grid->columns[i].kind >= PT_COLUMN_NAME)
			title = grid->columns[i].title;
	pt_buf_add_text(pt_grid_cell(grid, title, PT_COLUMN_NAME, 0), PT_DIM "(other)");
}

/* The figure that bars show. */
struct scale {
	const char *key;
	double largest;
};

/* The bar stands beside its figure. `other` has none, as it is not one thing. */
static void add_bar(struct pt_grid *grid, const struct scale *scale, const json_t *row,
		    const char *key, const char *style)
{
	if (pt_streq(key, scale->key))
		pt_render_bar(grid, style, ratio(pt_json_get_number(row, key), scale->largest));
}

static void add_sample_figures(struct pt_grid *grid, const struct scale *scale,
			       const json_t *profile, const json_t *row)
{
	double weight = pt_json_get_number(row, "weight");

	pt_render_cores(grid, profile, weight);
	add_ratio(number_cell(grid, "TOTAL", 3), row, "total_weight",
		  pt_json_get_number(profile, "weight"));
	add_bar(grid, scale, row, "total_weight", PT_GREEN);
	add_count(grid, "SAMPLES", 6, row, "samples");
}

static const char *heat(double value, double warm, double hot)
{
	return value >= hot ? PT_RED : value >= warm ? PT_YELLOW : PT_PLAIN;
}

static void add_branch_figures(struct pt_grid *grid, const struct scale *scale, const json_t *row)
{
	double count = pt_json_get_number(row, "count");
	double cycles = ratio(pt_json_get_number(row, "cycles"), count);

	add_count(grid, "COUNT", 2, row, "count");
	add_count(grid, "MISSES", pt_streq(scale->key, "mispredicted") ? 0 : 4, row,
		  "mispredicted");
	add_bar(grid, scale, row, "mispredicted", PT_RED);
	struct pt_buf *cell = number_cell(grid, "MISSED", 0);
	pt_buf_add_text(cell,
			heat(ratio(pt_json_get_number(row, "mispredicted"), count), 0.02, 0.1));
	add_ratio(cell, row, "mispredicted", count);
	add_ratio(number_cell(grid, "TAKEN", 3), row, "taken_share", 1);

	if (pt_json_has(row, "start") || pt_streq(scale->key, "cycles"))
		add_count(grid, "CYCLES", pt_streq(scale->key, "cycles") ? 0 : 3, row, "cycles");
	add_bar(grid, scale, row, "cycles", PT_RED);
	cell = number_cell(grid, "CYC/RUN", pt_json_has(row, "start") ? 0 : 3);
	if (pt_json_has(row, "cycles"))
		pt_buf_printf(cell, "%s%.1f", heat(cycles, 20, 100), cycles);
	pt_text_add_printable(pt_grid_cell(grid, "TYPE", PT_COLUMN_WORD, 6),
			      pt_json_get_text(row, "type"));
}

static void add_figures(struct pt_grid *grid, const struct scale *scale, const json_t *profile,
			const json_t *row)
{
	const char *measure = pt_profile_measure(profile);
	double total = pt_json_get_number(profile, measure);

	pt_grid_add_row(grid);
	pt_render_share(grid, pt_json_is(profile, "view", "functions") ? "SELF" : "SHARE",
			ratio(pt_json_get_number(row, measure), total));
	add_bar(grid, scale, row, measure, PT_GREEN);
	if (pt_json_has(profile, "count"))
		add_branch_figures(grid, scale, row);
	else
		add_sample_figures(grid, scale, profile, row);
}

void pt_render_rows(struct pt_page *page, const json_t *profile, const char *sort)
{
	const json_t *rows = json_object_get(profile, "rows"), *row;
	const json_t *other = json_object_get(profile, "other");
	const char *measure = pt_profile_measure(profile);
	PT_SCOPED(pt_grid) grid = { .page = page };
	struct scale scale = { measure };
	size_t i;

	if (sort && pt_streq(sort, "total"))
		scale.key = "total_weight";
	else if (sort && (pt_streq(sort, "mispredicted") || pt_streq(sort, "cycles")))
		scale.key = sort;
	json_array_foreach(rows, i, row)
		scale.largest = fmax(scale.largest, pt_json_get_number(row, scale.key));
	json_array_foreach(rows, i, row) {
		add_figures(&grid, &scale, profile, row);
		pt_render_identity(&grid, row);
	}
	if (pt_json_get_number(other, measure)) {
		scale.largest = 0;
		add_figures(&grid, &scale, profile, other);
		pt_render_other(&grid);
	}
	pt_grid_finish(&grid);
}
