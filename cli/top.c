/* `top` asks for the last few seconds once a second. It keeps no connection, so a daemon that
 * restarts is simply there again. */
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/backend.h"
#include "cli/relatives.h"
#include "cli/render.h"
#include "cli/screen.h"

#define REFRESH_NS PT_NS_PER_S
#define DEFAULT_SPAN "10s"
#define ROWS "500"
#define MAX_DEPTH 32
#define TITLES_Y 3 /* Above are the views, the totals and the filters. */

enum tab {
	TAB_FUNCTIONS,
	TAB_UNITS,
	TAB_PROCESSES,
	TAB_STACKS,
	TAB_BRANCHES, /* From here on they need branch stacks. */
	TAB_BLOCKS,
	TAB_CALLS,
	TABS,
};

static const struct {
	const char *title, *view, *by;
	const char *sorts[3]; /* Besides the default. */
} tabs[TABS] = {
	{ "Functions", "functions" },
	{ "Units", "totals", "unit" },
	{ "Processes", "totals", "pid,process" },
	{ "Stacks", "stacks" },
	{ "Branches", "branches", NULL, { "mispredicted", "cycles" } },
	{ "Blocks", "blocks", NULL, { "cycles" } },
	{ "Calls", "calls" },
};

static const char *const filter_names[] = { "pid",  "tid",	 "comm",    "process", "cgroup",
					    "unit", "container", "pod_uid", "object",  "match" };

static const char *const help[] = {
	PT_BOLD "1-7, Tab     " PT_PLAIN "Switch view",
	PT_BOLD "Up, Down     " PT_PLAIN "Select a row; also j, k, PgUp, PgDn, Home, End",
	PT_BOLD "Enter        " PT_PLAIN "Step into a unit or process, or see callers and callees",
	PT_BOLD "Esc          " PT_PLAIN "Step back, or out of a filter",
	PT_BOLD "/            " PT_PLAIN "Filter: text in a stack, or KEY=VALUE such as unit=nginx",
	PT_BOLD "e            " PT_PLAIN "Switch event",
	PT_BOLD "s            " PT_PLAIN "Sort branches by count, mispredicts or cycles",
	PT_BOLD "+, -         " PT_PLAIN "Cover more or less time",
	PT_BOLD "p, Space     " PT_PLAIN "Pause: time stands still, and all else works",
	PT_BOLD "q            " PT_PLAIN "Quit",
};

/* A place that Esc returns to. */
struct level {
	enum tab tab;
	struct pt_keys filters;
	char *function; /* Its callers and callees are shown instead of the tab; or NULL. */
	size_t selected, first_shown;
};

struct top {
	struct pt_backend *backend;
	bool live;
	struct pt_keys keys;   /* Those that all levels share. */
	struct pt_keys frozen; /* The range of time while paused. */
	struct level levels[MAX_DEPTH], *level;
	json_t *profile;	 /* The last answer to the present question, or NULL. */
	struct pt_error problem; /* Why there is no newer one, or empty. */
	uint64_t due_ns;
	size_t page_rows;
	bool helping, prompting;
	struct pt_buf prompt;
};

static void level_clear(struct level *level)
{
	pt_keys_clear(&level->filters);
	free(level->function);
	*level = (struct level){ 0 };
}

static void top_clear(struct top *top)
{
	for (size_t i = 0; i < MAX_DEPTH; i++)
		level_clear(&top->levels[i]);
	pt_keys_clear(&top->keys);
	pt_keys_clear(&top->frozen);
	pt_buf_clear(&top->prompt);
	json_decref(top->profile);
	pt_backend_free(top->backend);
}

static const json_t *rows_of(const struct top *top)
{
	return json_object_get(top->profile, "rows");
}

/* The place of the chosen order among the tab's, or -1 for the default. */
static int sort_index(const struct top *top)
{
	const char *sort = pt_keys_get(&top->keys, "sort");

	for (int i = 0; sort && tabs[top->level->tab].sorts[i]; i++)
		if (pt_streq(sort, tabs[top->level->tab].sorts[i]))
			return i;
	return -1;
}

static void build_question(const struct top *top, struct pt_keys *keys)
{
	const struct level *level = top->level;

	pt_keys_add_all(keys, &top->keys);
	pt_keys_add_all(keys, &level->filters);
	if (top->frozen.list.count)
		pt_keys_set(keys, "last", NULL);
	pt_for_each(key, &top->frozen.list)
		pt_keys_set(keys, key->name, key->value);
	if (sort_index(top) < 0)
		pt_keys_set(keys, "sort", NULL);
	if (tabs[level->tab].by)
		pt_keys_set(keys, "by", tabs[level->tab].by);
	pt_keys_set(keys, "view", level->function ? "stacks" : tabs[level->tab].view);
	if (level->function) {
		pt_keys_set(keys, "limit", "0");
		/* A second match would widen the first. */
		if (!pt_keys_get(keys, "match"))
			pt_keys_set(keys, "match", level->function);
	}
}

static void update(struct top *top)
{
	PT_SCOPED(pt_keys) keys = { 0 };
	json_auto_t *profile = NULL;

	build_question(top, &keys);
	int r = pt_backend_ask_json(top->backend, &keys, &profile, &top->problem);
	if (r >= 0 && top->level->function && pt_relatives_find(profile, top->level->function) < 0)
		r = pt_fail_memory(&top->problem);

	bool still = r >= 0 ? top->frozen.list.count || !top->live : !top->live;
	top->due_ns = still ? UINT64_MAX : pt_now_ns() + REFRESH_NS;
	if (r == -ECONNREFUSED || r == -ECONNRESET)
		pt_error_set(&top->problem, "perftapd has gone; waiting for it to return");
	if (r < 0)
		return;
	top->problem.message[0] = '\0';
	json_decref(top->profile);
	top->profile = PT_MOVE(profile);
}

/* The question has changed, so the old answer must not be shown under it. */
static void ask_anew(struct top *top)
{
	json_decref(PT_MOVE(top->profile));
	top->due_ns = 0;
}

static void draw_tabs(const struct top *top, const struct pt_page *page)
{
	PT_SCOPED(pt_buf) line = { 0 };

	for (int roomy = 1; roomy >= 0; roomy--) {
		pt_buf_truncate(&line, 0);
		for (enum tab tab = 0; tab < TABS; tab++) {
			if (tab == top->level->tab)
				pt_buf_printf(&line, PT_BOLD "[%d %s]", tab + 1, tabs[tab].title);
			else
				pt_buf_printf(&line, PT_DIM " %d%s%s ", tab + 1, roomy ? " " : "",
					      roomy ? tabs[tab].title : "");
		}
		if (pt_markup_width(pt_buf_text(&line)) <= page->width + 1)
			break;
	}
	if (line.size && line.data[line.size - 1] == ' ')
		pt_buf_truncate(&line, line.size - 1);
	pt_screen_draw(page, 0, pt_buf_text(&line), false);
}

static void draw_heading(const struct top *top, const struct pt_page *page)
{
	PT_SCOPED(pt_buf) line = { 0 };

	if (top->frozen.list.count)
		pt_buf_add_text(&line, PT_YELLOW "PAUSED  ");
	if (top->profile) {
		/* Losses come first here, as the end of the line may be cut. */
		pt_render_totals(page, top->profile, &line);
		pt_render_losses(page, top->profile, &line);
		pt_buf_add_char(&line, ',');
		pt_render_range(top->profile, &line);
	}
	pt_screen_draw(page, 1, pt_buf_text(&line), false);

	pt_buf_truncate(&line, 0);
	pt_for_each(key, &top->level->filters.list) {
		pt_buf_printf(&line, PT_CYAN "%s=", key->name);
		pt_text_add_printable(&line, key->value);
		pt_buf_add_text(&line, "  ");
	}
	if (sort_index(top) >= 0)
		pt_buf_printf(&line, PT_CYAN "sort=%s  ", pt_keys_get(&top->keys, "sort"));
	if (top->level->function) {
		pt_buf_add_text(&line, PT_PLAIN "Callers and callees of " PT_BOLD);
		pt_text_add_printable(&line, top->level->function);
	}
	pt_screen_draw(page, 2, pt_buf_text(&line), false);
}

static void draw_body(struct top *top, struct pt_page *page)
{
	size_t count = json_array_size(rows_of(top)), at = 0;
	struct level *level = top->level;

	if (top->helping) {
		for (size_t i = 0; i < PT_COUNT(help); i++)
			pt_buf_printf(&page->text, "%s\n", help[i]);
	} else if (!top->profile) {
		PT_SCOPED(pt_buf) problem = { 0 };

		pt_buf_add_text(&problem, PT_YELLOW);
		pt_text_add_printable(&problem, top->problem.message);
		pt_page_add_paragraph(page, &problem);
	} else if (level->function) {
		pt_relatives_render(page, top->profile);
	} else {
		pt_render_rows(page, top->profile);
	}

	bool scrolls = count && !top->helping;
	if (scrolls) {
		level->selected = pt_min(level->selected, count - 1);
		level->first_shown = pt_min(level->first_shown, level->selected);
		/* The last row brings `other` into view with it. */
		size_t end = level->selected + 1 + (level->selected + 1 == count);
		if (end > level->first_shown + top->page_rows)
			level->first_shown = pt_min(end - top->page_rows, level->selected);
	}
	size_t skipped = scrolls ? level->first_shown : 0;
	for (const char *line = pt_buf_text(&page->text), *end;
	     (end = strchr(line, '\n')) && at <= skipped + top->page_rows; line = end + 1, at++)
		if (!at || at > skipped)
			pt_screen_draw(page, TITLES_Y + (at ? (int)(at - skipped) : 0), line,
				       scrolls && at == level->selected + 1);
}

static void draw_footer(const struct top *top, const struct pt_page *page, int height)
{
	const json_t *warning = json_array_get(json_object_get(top->profile, "warnings"), 0);
	PT_SCOPED(pt_buf) line = { 0 };

	if (top->profile) {
		pt_buf_add_text(&line, *top->problem.message ? PT_RED : PT_YELLOW);
		pt_text_add_printable(&line, *top->problem.message
						     ? top->problem.message
						     : pt_json_text(warning, "message"));
		pt_screen_draw(page, height - 2, pt_buf_text(&line), false);
	}

	pt_buf_truncate(&line, 0);
	pt_buf_add_text(&line, PT_BOLD "Filter" PT_DIM " (text, or KEY=VALUE): " PT_PLAIN);
	pt_text_add_printable(&line, pt_buf_text(&top->prompt));
#define HINT(key, action) PT_BOLD key PT_DIM " " action
	pt_screen_draw(page, height - 1,
		       top->prompting ? pt_buf_text(&line)
				      : HINT("q", "quit  ") HINT("?", "help  ")
						HINT("Enter", "in  ") HINT("Esc", "back  ")
							HINT("/", "filter  ") HINT("e", "event  ")
								HINT("+-", "time  ")
									HINT("p", "pause"),
		       false);
#undef HINT
}

static void draw(struct top *top)
{
	struct pt_page page = { 0 };
	int height = pt_screen_begin(&page), room = height - TITLES_Y - 3;

	top->page_rows = room > 1 ? room : 1;
	draw_tabs(top, &page);
	draw_heading(top, &page);
	draw_body(top, &page);
	if (room > 0)
		draw_footer(top, &page, height);
	pt_screen_end(top->prompting);
	pt_buf_clear(&page.text);
}

/* Goes one level down, with the filters so far. Past the limit, the deepest is replaced. */
static struct level *descend(struct top *top, enum tab tab, const char *function)
{
	struct level next = { .tab = tab, .function = function ? strdup(function) : NULL };

	pt_keys_add_all(&next.filters, &top->level->filters);
	if (top->level < top->levels + MAX_DEPTH - 1)
		top->level++;
	level_clear(top->level);
	*top->level = next;
	ask_anew(top);
	return top->level;
}

static void step_in(struct top *top)
{
	json_auto_t *row = json_incref(json_array_get(rows_of(top), top->level->selected));
	const json_t *stack = json_object_get(row, "stack");
	enum tab tab = top->level->tab;
	char pid[24];

	if (pt_json_has(row, "symbol") && !pt_json_is(row, "role", "self")) {
		descend(top, tab, pt_json_text(row, "symbol"));
	} else if (json_array_size(stack)) {
		descend(top, tab,
			pt_json_string(json_array_get(stack, json_array_size(stack) - 1)));
	} else if (tab == TAB_UNITS && pt_json_has(row, "unit")) {
		pt_keys_set(&descend(top, TAB_PROCESSES, NULL)->filters, "unit",
			    pt_json_text(row, "unit"));
	} else if (tab == TAB_UNITS && row) {
		descend(top, TAB_PROCESSES, NULL);
	} else if (tab == TAB_PROCESSES && pt_json_has(row, "pid")) {
		snprintf(pid, sizeof(pid), "%.0f", pt_json_number(row, "pid"));
		pt_keys_set(&descend(top, TAB_FUNCTIONS, NULL)->filters, "pid", pid);
	} else if (tab == TAB_PROCESSES && pt_json_has(row, "process")) {
		pt_keys_set(&descend(top, TAB_FUNCTIONS, NULL)->filters, "process",
			    pt_json_text(row, "process"));
	}
}

static void step_back(struct top *top)
{
	if (top->level > top->levels)
		level_clear(top->level--);
	else
		pt_keys_clear(&top->level->filters);
	ask_anew(top);
}

static void switch_tab(struct top *top, enum tab tab)
{
	/* An event that was chosen for its stacks is unlikely to have branches. */
	if (tab >= TAB_BRANCHES && top->level->tab < TAB_BRANCHES)
		pt_keys_set(&top->keys, "event", NULL);
	free(PT_MOVE(top->level->function));
	top->level->tab = tab;
	top->level->selected = 0;
	ask_anew(top);
}

/* Goes to the next event that is there to be seen, by its index, since names can repeat. */
static void switch_event(struct top *top)
{
	const char *chosen = pt_keys_get(&top->keys, "event");
	json_auto_t *status = NULL;
	uint64_t now = 0;
	char index[24];

	if (pt_backend_ask_json(top->backend, NULL, &status, &top->problem) < 0)
		return;
	const json_t *events = json_object_get(status, "events");
	size_t count = json_array_size(events);
	if (!chosen || pt_parse_u64(chosen, &now) < 0)
		while (now < count && !pt_json_is(json_array_get(events, now), "name",
						  pt_json_text(top->profile, "event")))
			now++;
	for (size_t step = 1; step <= count; step++) {
		const json_t *event = json_array_get(events, (now + step) % count);

		if (pt_json_is(event, "state", "unavailable"))
			continue;
		if (top->level->tab >= TAB_BRANCHES && !pt_json_has(event, "branch_stack"))
			switch_tab(top, TAB_FUNCTIONS);
		snprintf(index, sizeof(index), "%zu", (size_t)(now + step) % count);
		pt_keys_set(&top->keys, "event", index);
		ask_anew(top);
		return;
	}
}

static void switch_span(struct top *top, bool longer)
{
	static const char *const spans[] = { "1s", "10s", "1m", "5m", "15m", "1h", "6h", "1d" };
	const char *last = pt_keys_get(&top->keys, "last");
	uint64_t now_ms, span_ms;

	if (!last || pt_parse_duration(last, &now_ms) < 0)
		return;
	for (size_t i = 0; i < PT_COUNT(spans); i++) {
		const char *span = spans[longer ? i : PT_COUNT(spans) - 1 - i];

		if (pt_parse_duration(span, &span_ms) == 0 &&
		    (longer ? span_ms > now_ms : span_ms < now_ms)) {
			pt_keys_set(&top->keys, "last", span);
			pt_keys_clear(&top->frozen);
			ask_anew(top);
			return;
		}
	}
}

static void toggle_pause(struct top *top)
{
	if (top->frozen.list.count) {
		pt_keys_clear(&top->frozen);
		top->due_ns = 0;
	} else if (top->live && pt_json_number(top->profile, "windows")) {
		pt_keys_set(&top->frozen, "from", pt_json_text(top->profile, "from"));
		pt_keys_set(&top->frozen, "to", pt_json_text(top->profile, "to"));
		top->due_ns = UINT64_MAX;
	}
}

static void apply_filter(struct top *top, const char *text)
{
	const char *name = "match", *rest;

	for (size_t i = 0; i < PT_COUNT(filter_names); i++) {
		if ((rest = pt_skip_prefix(text, filter_names[i])) && *rest == '=') {
			name = filter_names[i];
			text = rest + 1;
			break;
		}
	}
	pt_keys_set(&descend(top, top->level->tab, top->level->function)->filters, name,
		    *text ? text : NULL);
}

static void take_prompt_key(struct top *top, int key)
{
	struct pt_buf *prompt = &top->prompt;
	size_t size = prompt->size;

	if (key >= ' ') {
		pt_buf_add_char(prompt, (char)key);
	} else if (key == PT_KEY_BACKSPACE) {
		while (size && (prompt->data[--size] & 0xc0) == 0x80)
			;
		pt_buf_truncate(prompt, size);
	} else if (key == PT_KEY_ENTER || key == PT_KEY_ESCAPE) {
		if (key == PT_KEY_ENTER && size)
			apply_filter(top, prompt->data);
		pt_buf_clear(prompt);
		top->prompting = false;
	}
}

static void take_key(struct top *top, int key)
{
	struct level *level = top->level;

	switch (key) {
	case '1' ... '0' + TABS:
		switch_tab(top, key - '1');
		break;
	case '\t':
	case PT_KEY_BACK_TAB:
		switch_tab(top, (level->tab + (key == '\t' ? 1 : TABS - 1)) % TABS);
		break;
	case PT_KEY_UP:
	case 'k':
	case PT_KEY_PAGE_UP:
		level->selected -=
			pt_min(level->selected, key == PT_KEY_PAGE_UP ? top->page_rows : 1);
		break;
	case PT_KEY_DOWN:
	case 'j':
	case PT_KEY_PAGE_DOWN:
		level->selected += key == PT_KEY_PAGE_DOWN ? top->page_rows : 1;
		break;
	case PT_KEY_HOME:
	case PT_KEY_END:
		level->selected = key == PT_KEY_END ? json_array_size(rows_of(top)) : 0;
		break;
	case PT_KEY_ENTER:
	case PT_KEY_RIGHT:
		step_in(top);
		break;
	case PT_KEY_ESCAPE:
	case PT_KEY_LEFT:
	case PT_KEY_BACKSPACE:
		step_back(top);
		break;
	case 'e':
		switch_event(top);
		break;
	case 's':
		pt_keys_set(&top->keys, "sort", tabs[level->tab].sorts[sort_index(top) + 1]);
		ask_anew(top);
		break;
	case '+':
	case '=':
	case '-':
		switch_span(top, key != '-');
		break;
	case 'p':
	case ' ':
		toggle_pause(top);
		break;
	default:
		top->prompting = key == '/';
		top->helping = key == '?' || key == 'h';
	}
}

static void interact(struct top *top)
{
	for (;;) {
		if (pt_now_ns() >= top->due_ns)
			update(top);
		draw(top);

		uint64_t wait_ns = top->due_ns - pt_min(top->due_ns, pt_now_ns());
		int key = pt_screen_read_key((int)(pt_min(wait_ns, REFRESH_NS) / PT_NS_PER_MS) + 1);
		if (key == PT_KEY_QUIT || (key == 'q' && !top->prompting))
			return;
		if (key == PT_KEY_NONE)
			continue;
		if (top->prompting)
			take_prompt_key(top, key);
		else if (top->helping)
			top->helping = false;
		else
			take_key(top, key);
	}
}

/* Sorts the command line's keys into the first level's and those that stay. */
static void set_out(struct top *top, const struct pt_keys *keys, const struct pt_query *query)
{
	static const enum tab view_tabs[] = {
		[PT_VIEW_FUNCTIONS] = TAB_FUNCTIONS, [PT_VIEW_STACKS] = TAB_STACKS,
		[PT_VIEW_TOTALS] = TAB_PROCESSES,    [PT_VIEW_BRANCHES] = TAB_BRANCHES,
		[PT_VIEW_BLOCKS] = TAB_BLOCKS,	     [PT_VIEW_CALLS] = TAB_CALLS,
	};

	top->level = top->levels;
	top->level->tab = view_tabs[query->view];
	if (top->level->tab == TAB_PROCESSES && query->n_by && query->by[0] == PT_FIELD_UNIT)
		top->level->tab = TAB_UNITS;
	pt_keys_add(&top->keys, "limit", ROWS);
	if (top->live && !pt_keys_have_time(keys))
		pt_keys_add(&top->keys, "last", DEFAULT_SPAN);
	pt_for_each(key, &keys->list) {
		size_t i = 0;

		while (i < PT_COUNT(filter_names) && !pt_streq(key->name, filter_names[i]))
			i++;
		if (i < PT_COUNT(filter_names))
			pt_keys_add(&top->level->filters, key->name, key->value);
		else
			pt_keys_set(&top->keys, key->name, key->value);
	}
}

static int run(struct pt_options *options, struct pt_error *err)
{
	const char *input = pt_keys_get(&options->own, "input");
	PT_SCOPED(pt_query) query = { .route = PT_ROUTE_PROFILE };
	PT_SCOPED(top) top = { .live = !input };
	json_auto_t *status = NULL;

	if (!options->table)
		return pt_fail(err, -EINVAL, "top shows only tables; for other formats, use tail");
	int r = pt_question_prepare(options, &options->keys, &query, err);
	if (r < 0)
		return r;
	if (!isatty(STDIN_FILENO) || !pt_terminal_is_capable(STDOUT_FILENO))
		return pt_fail(err, -EINVAL, "top needs a terminal; use perftap tail or report");

	r = pt_backend_new(options, input, !pt_keys_have_time(&options->keys), &top.backend, err);
	if (r >= 0) /* A daemon that is not there at all is an error, not a wait. */
		r = pt_backend_ask_json(top.backend, NULL, &status, err);
	if (r < 0)
		return r;

	PT_AUTO(pt_screen) screen = NULL;
	r = pt_screen_new(&screen, err);
	if (r < 0)
		return r;
	top.backend->cancel_fd = STDIN_FILENO;
	set_out(&top, &options->keys, &query);
	interact(&top);
	return 0;
}

const struct pt_command pt_command_top = {
	.name = "top",
	.summary = "Watch and explore the live profile",
	.usage = "Usage: perftap top [-i FILE] [OPTION]...\n",
	.examples = "  perftap top                        press ? for the keys\n"
		    "  perftap top --unit nginx --last 1m\n"
		    "  perftap top -i perf.data\n",
	.options = (const struct pt_option *const[]){ &pt_option_input, &pt_option_symbols,
						      &pt_option_memory, NULL },
	.routes = 1 << PT_ROUTE_PROFILE,
	.run = run,
};
