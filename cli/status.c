#include <strings.h>

#include "base/text.h"
#include "cli/backend.h"
#include "cli/grid.h"
#include "cli/output.h"

static void add_source(struct pt_page *page, const json_t *status)
{
	const json_t *source = json_object_get(status, "source");
	bool live = pt_json_is(source, "kind", "live");
	PT_SCOPED(pt_buf) line = { 0 };

	pt_buf_add_text(&line, live ? PT_BOLD "Live" : PT_BOLD "Recording");
	if (*pt_json_get_text(status, "host")) {
		pt_buf_add_text(&line, live ? " on " : " of ");
		pt_text_add_printable(&line, pt_json_get_text(status, "host"));
	}
	pt_buf_add_text(&line, PT_PLAIN ": ");
	pt_text_add_printable(&line, pt_json_get_text(source, "state"));
	if (pt_json_get_number(status, "cpus")) {
		pt_buf_add_text(&line, ", ");
		pt_page_add_counted(page, &line, pt_json_get_number(status, "cpus"), "CPU");
	}
	if (live) {
		pt_buf_add_text(&line, ", windows of ");
		pt_markup_add_duration(&line, (uint64_t)pt_json_get_number(status, "window_ms"));
		pt_buf_add_text(&line, ", ");
		pt_page_add_counted(page, &line, pt_json_get_number(status, "subscribers"),
				    "subscriber");
		pt_buf_add_text(&line, ", version ");
		pt_text_add_printable(&line, pt_json_get_text(status, "version"));
	}
	pt_page_add_paragraph(page, &line);
}

static void add_totals(struct pt_page *page, const json_t *status)
{
	static const struct {
		const char *key, *style, *label;
	} mishaps[] = {
		{ "lost", PT_RED, "records lost" },
		{ "lost_samples", PT_RED, "samples dropped by the kernel" },
		{ "malformed", PT_RED, "records malformed" },
		{ "late", PT_PLAIN, "late" },
		{ "held", PT_PLAIN, "waiting for symbols" },
	};
	PT_SCOPED(pt_buf) line = { 0 };

	pt_buf_add_text(&line, PT_BOLD "Samples" PT_PLAIN ": ");
	pt_page_add_count(page, &line, pt_json_get_number(status, "samples"));
	if (!pt_json_get_number(status, "lost") && !pt_json_get_number(status, "lost_samples"))
		pt_buf_add_text(&line, ", none lost");
	for (size_t i = 0; i < PT_COUNT(mishaps); i++) {
		if (!pt_json_get_number(status, mishaps[i].key))
			continue;
		pt_buf_printf(&line, ", %s", mishaps[i].style);
		pt_page_add_count(page, &line, pt_json_get_number(status, mishaps[i].key));
		pt_buf_printf(&line, " %s" PT_PLAIN, mishaps[i].label);
	}
	pt_page_add_paragraph(page, &line);
}

static void add_memory(struct pt_page *page, const json_t *memory)
{
	static const char *const parts[] = { "history", "tables", "tasks", "held", "replies" };
	PT_SCOPED(pt_buf) line = { 0 };
	const char *separator = PT_DIM " (";
	double used = 0;

	for (size_t i = 0; i < PT_COUNT(parts); i++)
		used += pt_json_get_number(memory, parts[i]);
	pt_buf_add_text(&line, PT_BOLD "Memory" PT_PLAIN ": ");
	pt_markup_add_size(&line, used);
	if (pt_json_get_number(memory, "limit")) {
		pt_buf_add_text(&line, " of ");
		pt_markup_add_size(&line, pt_json_get_number(memory, "limit"));
	}
	for (size_t i = 0; i < PT_COUNT(parts); i++) {
		if (!pt_json_get_number(memory, parts[i]))
			continue;
		pt_buf_printf(&line, "%s%s ", separator, parts[i]);
		pt_markup_add_size(&line, pt_json_get_number(memory, parts[i]));
		separator = ", ";
	}
	if (used)
		pt_buf_add_text(&line, ")" PT_PLAIN);
	if (pt_json_get_number(memory, "rings")) {
		pt_buf_add_text(&line, ", plus rings ");
		pt_markup_add_size(&line, pt_json_get_number(memory, "rings"));
	}
	pt_page_add_paragraph(page, &line);
}

/* A count of 0 stays empty, so that a column with nothing to tell goes. */
static void add_count(struct pt_grid *grid, const char *title, unsigned spare, const char *style,
		      double count)
{
	struct pt_buf *cell = pt_grid_cell(grid, title, PT_COLUMN_NUMBER, spare);

	pt_buf_add_text(cell, style);
	if (count)
		pt_page_add_count(grid->page, cell, count);
}

static void add_branch_stack(struct pt_buf *cell, const json_t *stack)
{
	static const char *const features[] = { "mispredicts", "cycles", "types" };

	if (!json_is_object(stack))
		return;
	if (pt_json_get_number(stack, "depth"))
		pt_buf_printf(cell, "%.0f ", pt_json_get_number(stack, "depth"));
	pt_buf_add_text(cell, "edges");
	for (size_t i = 0; i < PT_COUNT(features); i++)
		if (json_is_true(json_object_get(stack, features[i])))
			pt_buf_printf(cell, ", %s", features[i]);
}

static void add_event(struct pt_grid *grid, const json_t *event, bool live)
{
	struct pt_buf *cell;

	pt_grid_add_row(grid);
	pt_text_add_printable(pt_grid_cell(grid, "EVENT", PT_COLUMN_NAME, 0),
			      pt_json_get_text(event, "name"));
	cell = pt_grid_cell(grid, "STATE", PT_COLUMN_WORD, 0);
	if (live) {
		pt_buf_add_text(cell, pt_json_is(event, "state", "running") ? PT_GREEN : PT_YELLOW);
		pt_text_add_printable(cell, pt_json_get_text(event, "state"));
	}
	if (json_is_true(json_object_get(event, "emulated")))
		pt_buf_add_text(cell, live ? ", emulated" : "emulated");
	pt_page_add_count(grid->page, pt_grid_cell(grid, "SAMPLES", PT_COLUMN_NUMBER, 0),
			  pt_json_get_number(event, "samples"));
	add_count(grid, "LOST", 0, PT_RED, pt_json_get_number(event, "lost"));
	add_count(grid, "TRUNCATED", 1, PT_PLAIN, pt_json_get_number(event, "truncated"));
	add_count(grid, "THROTTLED", 1, PT_YELLOW, pt_json_get_number(event, "throttled"));

	double running = pt_json_get_number(event, "running_share");
	cell = pt_grid_cell(grid, "COUNTING", PT_COLUMN_NUMBER, 1);
	if (pt_json_has(event, "running_share") && running < 0.9995) {
		pt_buf_add_text(cell, PT_YELLOW);
		pt_markup_add_share(cell, running);
	}
	add_count(grid, "BRANCHES", 2, PT_PLAIN, pt_json_get_number(event, "branches"));
	add_count(grid, "MISPREDICTED", 4, PT_PLAIN, pt_json_get_number(event, "mispredicted"));
	add_count(grid, "SKIPPED", 4, PT_PLAIN, pt_json_get_number(event, "branches_skipped"));
	pt_text_add_printable(pt_grid_cell(grid, "CALL GRAPH", PT_COLUMN_WORD, 3),
			      pt_json_get_text(event, "call_graph"));
	add_branch_stack(pt_grid_cell(grid, "BRANCH STACK", PT_COLUMN_NAME, 2),
			 json_object_get(event, "branch_stack"));
}

static void render(struct pt_page *page, const json_t *status)
{
	const json_t *events = json_object_get(status, "events"), *event;
	bool live = pt_json_is(json_object_get(status, "source"), "kind", "live");
	PT_SCOPED(pt_grid) grid = { .page = page };
	size_t i;

	add_source(page, status);
	add_totals(page, status);
	add_memory(page, json_object_get(status, "memory"));
	pt_buf_add_char(&page->text, '\n');
	json_array_foreach(events, i, event)
		add_event(&grid, event, live);
	pt_grid_finish(&grid);

	json_array_foreach(events, i, event) {
		PT_SCOPED(pt_buf) line = { 0 };

		if (!*pt_json_get_text(event, "reason"))
			continue;
		pt_buf_add_char(&page->text, '\n');
		pt_buf_add_text(&line, PT_YELLOW);
		pt_text_add_printable(&line, pt_json_get_text(event, "name"));
		pt_buf_add_text(&line, PT_PLAIN ": ");
		pt_text_add_printable(&line, pt_json_get_text(event, "reason"));
		pt_page_add_paragraph(page, &line);
	}
}

static int run(struct pt_options *options, struct pt_error *err)
{
	const char *format = pt_keys_get(&options->own, "format");
	PT_SCOPED(pt_output) output = { 0 };
	PT_AUTO(pt_backend) backend = NULL;
	PT_SCOPED(pt_reply) reply = { 0 };
	json_auto_t *status = NULL;

	bool table = !format || strcasecmp(format, "table") == 0;
	if (!table && strcasecmp(format, "json") != 0)
		return pt_fail(err, -EINVAL, "format is \"%s\"; use table or json", format);

	int r = pt_output_open(&output, options, err);
	if (r >= 0)
		r = pt_backend_new(options, pt_keys_get(&options->own, "input"), true, &backend,
				   err);
	if (r >= 0)
		r = pt_backend_ask(backend, NULL, &reply, err);
	if (r >= 0 && table)
		r = pt_json_parse(&reply.body, &status, err);
	if (r < 0)
		return r;

	if (table)
		render(&output.page, status);
	r = table ? pt_output_write_page(&output, err) : pt_output_write(&output, &reply.body, err);
	pt_warnings_log(&reply);
	return r;
}

static const struct pt_option format_option = { "format", 0, "FORMAT", "table (default) or json" };

const struct pt_command pt_command_status = {
	.name = "status",
	.summary = "Show the events, their totals and what was lost",
	.usage = "Usage: perftap status [-i FILE] [OPTION]...\n",
	.examples = "  perftap status\n"
		    "  perftap status -i perf.data --format json\n",
	.options = (const struct pt_option *const[]){ &pt_option_input, &pt_option_symbols,
						      &pt_option_memory, &format_option,
						      &pt_option_output, NULL },
	.run = run,
};
