/* A table that fits its page. Columns come into being with their first cell, in that order, and
 * one whose cells are all empty is left out. Start from `{ .page = ... }`. */
#pragma once

#include "base/vec.h"
#include "cli/page.h"

#define PT_GRID_MAX_COLUMNS 32

enum pt_column_kind {
	PT_COLUMN_NUMBER, /* Right-aligned, and never cut. */
	PT_COLUMN_WORD,	  /* Never cut. */
	PT_COLUMN_LABEL,  /* These give up their middle, and labels do so first. */
	PT_COLUMN_NAME,
	PT_COLUMN_STACK, /* The last column: it wraps, or gives up its end. */
};

struct pt_column {
	const char *title;
	enum pt_column_kind kind;
	unsigned spare; /* On a narrow page the highest goes first; 0 stays. */
};

struct pt_grid_row {
	size_t cells[PT_GRID_MAX_COLUMNS]; /* Where each starts in the texts; 0 if absent. */
};

struct pt_grid {
	struct pt_page *page;
	struct pt_column columns[PT_GRID_MAX_COLUMNS];
	size_t n_columns;
	PT_VEC(struct pt_grid_row) rows;
	struct pt_buf texts;
};

void pt_grid_add_row(struct pt_grid *grid);
/* Starts a cell of the newest row, and returns the buffer to append its markup to. */
struct pt_buf *pt_grid_cell(struct pt_grid *grid, const char *title, enum pt_column_kind kind,
			    unsigned spare);
/* Adds the titles and the rows to the page. */
void pt_grid_finish(struct pt_grid *grid);
void pt_grid_clear(struct pt_grid *grid);
