#include "cli/grid.h"

#define GAP 2
#define MIN_WIDTH 4
#define MAX_PADDING 48 /* Off a terminal, so that one long name does not widen every row. */

void pt_grid_add_row(struct pt_grid *grid)
{
	if (pt_vec_push(&grid->rows, (struct pt_grid_row){ 0 }) < 0)
		grid->texts.error = -ENOMEM;
}

struct pt_buf *pt_grid_cell(struct pt_grid *grid, const char *title, enum pt_column_kind kind,
			    unsigned spare)
{
	size_t at = 0;

	while (at < grid->n_columns && !pt_streq(grid->columns[at].title, title))
		at++;
	pt_buf_add_char(&grid->texts, '\0');
	if (grid->texts.error || at == PT_GRID_MAX_COLUMNS)
		return &grid->texts;
	if (at == grid->n_columns)
		grid->columns[grid->n_columns++] = (struct pt_column){ title, kind, spare };
	grid->rows.items[grid->rows.count - 1].cells[at] = grid->texts.size;
	return &grid->texts;
}

/* The width that a column would rather keep than have a spare one beside it; 0 if never cut. */
static size_t comfort(const struct pt_column *column)
{
	static const size_t widths[] = {
		[PT_COLUMN_LABEL] = 16, [PT_COLUMN_NAME] = 26, [PT_COLUMN_STACK] = 56
	};

	return widths[column->kind];
}

static size_t line_width(const struct pt_grid *grid, const size_t *widths, bool squeezed)
{
	size_t total = 0;

	for (size_t i = 0; i < grid->n_columns; i++) {
		size_t most = squeezed ? comfort(&grid->columns[i]) : 0;

		if (widths[i])
			total += (total ? GAP : 0) + (most ? pt_min(widths[i], most) : widths[i]);
	}
	return total;
}

static bool drop_column(const struct pt_grid *grid, size_t *widths)
{
	unsigned highest = 0;
	size_t chosen = 0;

	for (size_t i = 0; i < grid->n_columns; i++) {
		if (widths[i] && grid->columns[i].spare > highest) {
			highest = grid->columns[i].spare;
			chosen = i;
		}
	}
	if (highest)
		widths[chosen] = 0;
	return highest;
}

/* Takes one from the column that has the most for its kind. */
static bool narrow_column(const struct pt_grid *grid, size_t *widths)
{
	double most = 0;
	size_t chosen = 0;

	for (size_t i = 0; i < grid->n_columns; i++) {
		double wanted = (double)comfort(&grid->columns[i]);

		if (wanted && widths[i] > MIN_WIDTH && (double)widths[i] / wanted > most) {
			most = (double)widths[i] / wanted;
			chosen = i;
		}
	}
	if (most)
		widths[chosen]--;
	return most;
}

/* A width of 0 leaves a column out. */
static void choose_widths(const struct pt_grid *grid, size_t *widths)
{
	size_t room = grid->page->width;

	for (size_t i = 0; i < grid->n_columns; i++) {
		pt_for_each(row, &grid->rows)
			widths[i] = pt_max(widths[i],
					   pt_markup_width(grid->texts.data + row->cells[i]));
		if (widths[i])
			widths[i] = pt_min(pt_max(widths[i], strlen(grid->columns[i].title)),
					   room ? room : MAX_PADDING);
		if (widths[i] && room && grid->page->live && comfort(&grid->columns[i]))
			widths[i] = i + 1 == grid->n_columns ? room
							     : comfort(&grid->columns[i]) * 3 / 2;
	}
	while (room && line_width(grid, widths, true) > room && drop_column(grid, widths))
		;
	while (room && line_width(grid, widths, false) > room && narrow_column(grid, widths))
		;
}

/* `row` is NULL for the titles. */
static void add_line(const struct pt_grid *grid, const size_t *widths,
		     const struct pt_grid_row *row, struct pt_buf *line)
{
	struct pt_page *page = grid->page;
	size_t column = 0, blanks = 0; /* Blanks are owed, so that no line ends with them. */
	const char *to_wrap = NULL;

	pt_buf_truncate(line, 0);
	for (size_t i = 0; i < grid->n_columns && !to_wrap; i++) {
		const char *text = row ? grid->texts.data + row->cells[i] : grid->columns[i].title;
		enum pt_column_kind kind = grid->columns[i].kind;
		size_t width = pt_markup_width(text), spare = widths[i] - pt_min(width, widths[i]);

		if (!widths[i])
			continue;
		if (!width) {
			blanks += widths[i] + GAP;
			continue;
		}
		blanks += kind == PT_COLUMN_NUMBER ? spare : 0;
		pt_buf_printf(line, "%*s%s", (int)blanks, "", row ? PT_PLAIN : PT_BOLD);
		column += blanks;
		if (kind == PT_COLUMN_STACK && page->width > column + MIN_WIDTH && !page->live) {
			to_wrap = text;
			continue;
		}

		size_t tail = kind == PT_COLUMN_STACK || !row ? 0 : widths[i] * 2 / 5;
		width = pt_markup_cut(line, text, page->width ? widths[i] : SIZE_MAX, tail,
				      page->unicode);
		column += width;
		blanks =
			GAP + (kind == PT_COLUMN_NUMBER ? 0 : widths[i] - pt_min(width, widths[i]));
	}
	pt_markup_cut(&page->text, pt_buf_text(line), page->width ? page->width : SIZE_MAX, 0,
		      page->unicode);
	if (to_wrap)
		pt_markup_wrap(&page->text, to_wrap, column, page->width);
	pt_buf_add_char(&page->text, '\n');
}

void pt_grid_finish(struct pt_grid *grid)
{
	size_t widths[PT_GRID_MAX_COLUMNS] = { 0 };
	PT_SCOPED(pt_buf) line = { 0 };

	if (!grid->texts.error && grid->n_columns) {
		choose_widths(grid, widths);
		add_line(grid, widths, NULL, &line);
		pt_for_each(row, &grid->rows)
			add_line(grid, widths, row, &line);
	}
	if (grid->texts.error || line.error)
		grid->page->text.error = -ENOMEM;
}

void pt_grid_clear(struct pt_grid *grid)
{
	pt_vec_clear(&grid->rows);
	pt_buf_clear(&grid->texts);
}
