/* The state of `perftap top`: top.c changes it, and top_draw.c shows it. */
#pragma once

#include "cli/backend.h"

#define MAX_DEPTH 32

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

extern const struct pt_top_tab {
	const char *title, *view, *by;
	const char *sorts[3]; /* Besides the default. */
} pt_top_tabs[TABS];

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

static inline const json_t *pt_top_rows(const struct top *top)
{
	return json_object_get(top->profile, "rows");
}

/* The place of the chosen order among the tab's, or -1 for the default. */
int pt_top_sort_index(const struct top *top);

/* Draws a frame, and keeps the selection within the rows and in view. */
void pt_top_draw(struct top *top);
