/* Reading the daemon's JSON. A field that is absent or null reads as "" or 0. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "export/reply.h"

static inline bool pt_json_has(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return value && !json_is_null(value);
}

static inline const char *pt_json_string(const json_t *value)
{
	return json_is_string(value) ? json_string_value(value) : "";
}

static inline const char *pt_json_get_text(const json_t *object, const char *key)
{
	return pt_json_string(json_object_get(object, key));
}

static inline bool pt_json_is(const json_t *object, const char *key, const char *text)
{
	return pt_streq(pt_json_get_text(object, key), text);
}

static inline double pt_json_get_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* An RFC 3339 field as Unix milliseconds. */
uint64_t pt_json_get_time_ms(const json_t *object, const char *key);

int pt_json_parse(const struct pt_buf *text, json_t **ret, struct pt_error *err);

/* The first field of that name, or NULL. It spares a long reply from being parsed whole. */
json_t *pt_json_peek(const struct pt_buf *text, const char *key);

/* Makes format=json of format=tree: each row gets its `stack`. Returns 0 or -ENOMEM. */
int pt_json_unfold_tree(json_t *profile);

/* Logs a reply's warnings, whatever its format. */
void pt_warnings_log(const struct pt_reply *reply);
