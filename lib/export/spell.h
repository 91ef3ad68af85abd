/* The rows of a result as members of JSON objects, which the json and rows formats share. */
#pragma once

#include "export/formats.h"

/* Appends a frame as a stack shows it, unescaped. Symbol 0 is [truncated]. */
void pt_spell_frame_text(const struct pt_export *export, uint32_t symbol, struct pt_buf *out);
/* The same as an element of a JSON array. */
void pt_spell_frame(struct pt_export *export, uint32_t symbol);

/* The `by` fields. Those of group 0 are all null. */
void pt_spell_group(struct pt_export *export, uint32_t group);

/* With `flat`, a location's members get a prefix instead of an object. A row of group 0 has null
 * for all but its count, or its samples and weight. */
void pt_spell_row(struct pt_export *export, const struct pt_row *row, bool flat);
