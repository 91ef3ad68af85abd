/* A function's callers and callees, from a profile of stacks. */
#pragma once

#include "cli/grid.h"
#include "cli/json.h"

/* Without the mark of its level, as in "read_[k]", which the table of functions does not have. */
size_t pt_frame_name_length(const char *frame);

/* Replaces the profile's rows with {"role", "symbol", "samples", "weight"}: the callers, the
 * function itself and the callees. Its totals become those of the stacks that hold the function,
 * which each group adds up to. Returns 0 or -ENOMEM. */
int pt_relatives_find(json_t *profile, const char *function);

/* Adds a line of titles and one for each row. */
void pt_relatives_render(struct pt_page *page, const json_t *profile);
