/* An ordered list of keys and values: a command's options, or a question as a URL would put it.
 * A failure sticks, so a writer checks `error` once. All zeroes is an empty list. */
#pragma once

#include "profile/query.h"

struct pt_key {
	const char *name, *value;
};

struct pt_keys {
	PT_VEC(struct pt_key) list;
	struct pt_arena texts;
	int error; /* 0 or -ENOMEM. */
};

/* These copy their texts. Setting replaces every earlier value, and NULL leaves none. */
void pt_keys_add(struct pt_keys *keys, const char *name, const char *value);
void pt_keys_add_all(struct pt_keys *keys, const struct pt_keys *more);
void pt_keys_set(struct pt_keys *keys, const char *name, const char *value);
void pt_keys_clear(struct pt_keys *keys);

/* The last value, or NULL. */
const char *pt_keys_get(const struct pt_keys *keys, const char *name);
/* Whether they name a range of time. */
bool pt_keys_have_time(const struct pt_keys *keys);

/* Replaces each local HH:MM with an instant: the latest such time up to `now_ms` (0 is the
 * present), or for a `to` that goes with such a `from`, the first one after it. */
void pt_keys_resolve_clock(struct pt_keys *keys, uint64_t now_ms);

/* Fills and finishes `query`, whose route is set. */
int pt_keys_to_query(const struct pt_keys *keys, struct pt_query *query, struct pt_error *err);
/* Appends "?name=value&...", or nothing. */
void pt_keys_to_url(const struct pt_keys *keys, struct pt_buf *out);
