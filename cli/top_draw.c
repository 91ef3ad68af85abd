#include "base/text.h"
#include "cli/relatives.h"
#include "cli/render.h"
#include "cli/screen.h"
#include "cli/top.h"

#define TITLES_Y 3 /* Above are the views, the totals and the filters. */

static const struct {
	const char *key, *hint, *help;
} keys[] = {
	{ "q", "quit", "Quit" },
	{ "?", "help", "Show this list" },
	{ "1-7, Tab", NULL, "Switch view" },
	{ "Up, Down", NULL, "Select a row; also j, k, PgUp, PgDn, Home and End" },
	{ "Enter", "in", "Step into a unit or process, or see callers and callees" },
	{ "Esc", "back", "Step back, or out of a filter" },
	{ "/", "filter", "Filter by text in a stack, or by KEY=VALUE such as unit=nginx" },
	{ "p", "pause", "Pause: time stands still, and all else works" },
	{ "e", "event", "Switch event" },
	{ "+ -", "time", "Cover more or less time" },
	{ "s", NULL, "Sort by total, or branches by mispredicts or cycles" },
};

static void draw_tabs(const struct top *top, const struct pt_page *page)
{
	PT_SCOPED(pt_buf) line = { 0 };

	for (int roomy = 1; roomy >= 0; roomy--) {
		pt_buf_truncate(&line, 0);
		for (enum tab tab = 0; tab < TABS; tab++) {
			if (tab == top->level->tab)
				pt_buf_printf(&line, PT_BOLD "[%d %s]", tab + 1,
					      pt_top_tabs[tab].title);
			else
				pt_buf_printf(&line, PT_DIM " %d%s%s ", tab + 1, roomy ? " " : "",
					      roomy ? pt_top_tabs[tab].title : "");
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
		pt_render_totals(page, top->profile, &line);
		pt_render_range(top->profile, &line);
	}
	pt_screen_draw(page, 1, pt_buf_text(&line), false);

	pt_buf_truncate(&line, 0);
	pt_for_each(key, &top->level->filters.list) {
		pt_buf_printf(&line, PT_CYAN "%s=", key->name);
		pt_text_add_printable(&line, key->value);
		pt_buf_add_text(&line, "  ");
	}
	if (pt_top_sort_index(top) >= 0)
		pt_buf_printf(&line, PT_CYAN "sort=%s  ", pt_keys_get(&top->keys, "sort"));
	if (top->level->function) {
		pt_buf_add_text(&line, PT_PLAIN "Callers and callees of " PT_BOLD);
		pt_text_add_printable(&line, top->level->function);
		pt_buf_add_text(&line, "  ");
	}
	pt_buf_add_text(&line, PT_PLAIN);
	pt_render_losses(page, top->profile, &line);
	pt_screen_draw(page, 2, pt_buf_text(&line), false);
}

static void draw_body(struct top *top, struct pt_page *page)
{
	size_t count = json_array_size(pt_top_rows(top)), at = 0;
	struct level *level = top->level;

	if (top->helping) {
		for (size_t i = 0; i < PT_COUNT(keys); i++)
			pt_buf_printf(&page->text, PT_BOLD "%-9s" PT_PLAIN "%s\n", keys[i].key,
				      keys[i].help);
	} else if (!top->profile) {
		PT_SCOPED(pt_buf) problem = { 0 };

		pt_buf_add_text(&problem, PT_YELLOW);
		pt_text_add_printable(&problem, top->problem.message);
		pt_page_add_paragraph(page, &problem);
	} else if (level->function) {
		pt_relatives_render(page, top->profile);
	} else {
		pt_render_rows(page, top->profile,
			       pt_top_sort_index(top) < 0 ? NULL : pt_keys_get(&top->keys, "sort"));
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
	PT_SCOPED(pt_buf) cut = { 0 };

	if (top->profile) {
		pt_buf_add_text(&line, *top->problem.message ? PT_RED : PT_YELLOW);
		pt_text_add_printable(&line, *top->problem.message
						     ? top->problem.message
						     : pt_json_get_text(warning, "message"));
		/* A message may start with a long path, and ends with the cure. */
		pt_markup_cut(&cut, pt_buf_text(&line), page->width, page->width * 3 / 4,
			      page->unicode);
		pt_screen_draw(page, height - 2, pt_buf_text(&cut), false);
	}

	pt_buf_truncate(&line, 0);
	pt_buf_add_text(&line, PT_BOLD "Filter" PT_DIM " (text, or KEY=VALUE): " PT_PLAIN);
	pt_text_add_printable(&line, pt_buf_text(&top->prompt));
	if (!top->prompting) {
		pt_buf_truncate(&line, 0);
		for (size_t i = 0; i < PT_COUNT(keys); i++)
			if (keys[i].hint && pt_markup_width(pt_buf_text(&line)) +
							    strlen(keys[i].key) +
							    strlen(keys[i].hint) <
						    page->width)
				pt_buf_printf(&line, PT_BOLD "%s" PT_DIM " %s  ", keys[i].key,
					      keys[i].hint);
		if (line.size)
			pt_buf_truncate(&line, line.size - 2);
	}
	pt_screen_draw(page, height - 1, pt_buf_text(&line), false);
}

void pt_top_draw(struct top *top)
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
