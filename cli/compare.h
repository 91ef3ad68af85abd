/* The difference between two profiles of one view, by share, as the JSON of `perftap diff`. */
#pragma once

#include "cli/json.h"

/* Keeps the `limit` largest changes, or all for 0, and puts what grew most first. Both profiles
 * must hold all their rows, and a total above 0. Returns NULL without memory. */
json_t *pt_compare_profiles(json_t *base, json_t *current, size_t limit);
