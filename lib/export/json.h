/* Writes JSON straight into a buffer: a large reply as one tree would take many times its size. */
#pragma once

#include "base/buf.h"

/* Each takes a member's name, or NULL in an array, and writes the comma before it if one is due. */
void pt_json_key(struct pt_buf *out, const char *name);
void pt_json_literal(struct pt_buf *out, const char *name, const char *literal); /* Or { or [. */
void pt_json_number(struct pt_buf *out, const char *name, uint64_t value);
void pt_json_text(struct pt_buf *out, const char *name, const char *text); /* NULL is null. */
void pt_json_time(struct pt_buf *out, const char *name, uint64_t ms);

static inline void pt_json_bool(struct pt_buf *out, const char *name, bool value)
{
	pt_json_literal(out, name, value ? "true" : "false");
}

/* These write null unless the value is known. */
void pt_json_count(struct pt_buf *out, const char *name, bool known, uint64_t value);
void pt_json_hex(struct pt_buf *out, const char *name, bool known, uint64_t value);
void pt_json_share(struct pt_buf *out, const char *name, bool known, uint64_t part, uint64_t whole);
