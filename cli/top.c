/* `top` asks for the last few seconds once a second. It keeps no connection, so a daemon that
 * restarts is simply there again. */
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "cli/relatives.h"
#include "cli/render.h"
#include "cli/screen.h"
#include "cli/top.h"

#define REFRESH_NS PT_NS_PER_S
#define DEFAULT_SPAN "10s"
#define ROWS "500"

const struct pt_top_tab pt_top_tabs[TABS] = {
	{ "Functions", "functions", NULL, { "total" } },
	{ "Units", "totals", "unit" },
	{ "Processes", "totals", "pid,process" },
	{ "Stacks", "stacks" },
	{ "Branches", "branches", NULL, { "mispredicted", "cycles" } },
	{ "Blocks", "blocks", NULL, { "cycles" } },
	{ "Calls", "calls" },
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

int pt_top_sort_index(const struct top *top)
{
	const char *sort = pt_keys_get(&top->keys, "sort");

	for (int i = 0; sort && pt_top_tabs[top->level->tab].sorts[i]; i++)
		if (pt_streq(sort, pt_top_tabs[top->level->tab].sorts[i]))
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
	if (pt_top_sort_index(top) < 0)
		pt_keys_set(keys, "sort", NULL);
	if (pt_top_tabs[level->tab].by)
		pt_keys_set(keys, "by", pt_top_tabs[level->tab].by);
	pt_keys_set(keys, "view", level->function ? "stacks" : pt_top_tabs[level->tab].view);
	/* A second match would widen the first. */
	if (level->function && !pt_keys_get(keys, "match"))
		pt_keys_set(keys, "match", level->function);
}

static void update(struct top *top)
{
	PT_SCOPED(pt_keys) keys = { 0 };
	json_auto_t *profile = NULL;

	build_question(top, &keys);
	int r = top->level->function
			? pt_backend_ask_all_rows(top->backend, &keys, PT_VIEW_STACKS, &profile,
						  &top->problem)
			: pt_backend_ask_json(top->backend, &keys, &profile, &top->problem);
	if (r >= 0 && top->level->function && pt_relatives_find(profile, top->level->function) < 0)
		r = pt_fail_memory(&top->problem);

	bool still = r >= 0 ? top->frozen.list.count || !top->live : !top->live;
	top->due_ns = still ? UINT64_MAX : pt_now_ns() + REFRESH_NS;
	if (r == -ECONNREFUSED || r == -ECONNRESET)
		pt_error_set(&top->problem, "perftapd has gone; waiting for it to return");
	if (r < 0)
		return;
	pt_profile_trim(profile, &keys);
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

/* Goes one level down, with the filters so far. Past the limit, the deepest is replaced. */
static struct level *descend(struct top *top, enum tab tab, const char *function)
{
	struct level next = {
		.tab = tab,
		.function = function ? strndup(function, pt_frame_name_length(function)) : NULL
	};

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
	json_auto_t *row = json_incref(json_array_get(pt_top_rows(top), top->level->selected));
	const json_t *stack = json_object_get(row, "stack");
	enum tab tab = top->level->tab;
	char pid[24];

	if (pt_json_has(row, "symbol") && !pt_json_is(row, "role", "self")) {
		descend(top, tab, pt_json_get_text(row, "symbol"));
	} else if (json_array_size(stack)) {
		descend(top, tab,
			pt_json_string(json_array_get(stack, json_array_size(stack) - 1)));
	} else if (tab == TAB_UNITS && pt_json_has(row, "unit")) {
		pt_keys_set(&descend(top, TAB_PROCESSES, NULL)->filters, "unit",
			    pt_json_get_text(row, "unit"));
	} else if (tab == TAB_UNITS && row) {
		descend(top, TAB_PROCESSES, NULL);
	} else if (tab == TAB_PROCESSES && pt_json_has(row, "pid")) {
		snprintf(pid, sizeof(pid), "%.0f", pt_json_get_number(row, "pid"));
		pt_keys_set(&descend(top, TAB_FUNCTIONS, NULL)->filters, "pid", pid);
	} else if (tab == TAB_PROCESSES && pt_json_has(row, "process")) {
		pt_keys_set(&descend(top, TAB_FUNCTIONS, NULL)->filters, "process",
			    pt_json_get_text(row, "process"));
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
						  pt_json_get_text(top->profile, "event")))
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
	} else if (top->live && pt_json_get_number(top->profile, "windows")) {
		pt_keys_set(&top->frozen, "from", pt_json_get_text(top->profile, "from"));
		pt_keys_set(&top->frozen, "to", pt_json_get_text(top->profile, "to"));
		top->due_ns = UINT64_MAX;
	}
}

static void apply_filter(struct top *top, const char *text)
{
	const char *name = "match", *rest;

	for (size_t i = 0; i < PT_FIELDS; i++) {
		if ((rest = pt_skip_prefix(text, pt_field_names[i])) && *rest == '=') {
			name = pt_field_names[i];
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
		level->selected = key == PT_KEY_END ? json_array_size(pt_top_rows(top)) : 0;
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
		pt_keys_set(&top->keys, "sort",
			    pt_top_tabs[level->tab].sorts[pt_top_sort_index(top) + 1]);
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
		pt_top_draw(top);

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

		while (i < PT_FIELDS && !pt_streq(key->name, pt_field_names[i]))
			i++;
		if (i < PT_FIELDS)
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
