/* Profiles as tables. They are drawn from the JSON, so each view is computed in one place. */
#pragma once

#include "cli/grid.h"
#include "cli/json.h"
#include "cli/keys.h"

/* The fields that `by` can add to a row, other than the object. Ends with NULL. */
extern const char *const pt_group_fields[];

/* The field that shares are taken of: "weight", or "count" in the branch views. */
const char *pt_profile_measure(const json_t *profile);
/* How many cores `weight` kept busy, or a negative number if that is not known. */
double pt_profile_cores(const json_t *profile, double weight);

/* Drops the functions that only call others, unless the order is by total, where they matter. */
void pt_profile_trim(json_t *profile, const struct pt_keys *keys);

/* Each appends markup: the event and its totals; the time covered; and what is missing, if any. */
void pt_render_totals(const struct pt_page *page, const json_t *profile, struct pt_buf *out);
void pt_render_range(const json_t *profile, struct pt_buf *out);
void pt_render_losses(const struct pt_page *page, const json_t *profile, struct pt_buf *out);

/* Adds all three, after `label`. */
void pt_render_heading(struct pt_page *page, const char *label, const json_t *profile);
/* Adds a line of titles, the rows, and one for `other` if there is any. Bars show the figure that
 * the rows are sorted by; `sort` is NULL for the default. */
void pt_render_rows(struct pt_page *page, const json_t *profile, const char *sort);

/* Cells for other tables: a row's share and bar, its cores, and what it is a row of. */
void pt_render_share(struct pt_grid *grid, const char *title, double share);
void pt_render_bar(struct pt_grid *grid, const char *style, double filled);
void pt_render_cores(struct pt_grid *grid, const json_t *profile, double weight);
void pt_render_identity(struct pt_grid *grid, const json_t *row);
void pt_render_other(struct pt_grid *grid);
