#include "cli/json.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/log.h"

uint64_t pt_json_get_time_ms(const json_t *object, const char *key)
{
	struct tm utc = { 0 };

	const char *fraction = strptime(pt_json_get_text(object, key), "%Y-%m-%dT%H:%M:%S", &utc);
	return fraction ? timegm(&utc) * 1000 + lround(strtod(fraction, NULL) * 1000) : 0;
}

int pt_json_parse(const struct pt_buf *text, json_t **ret, struct pt_error *err)
{
	json_error_t error;

	*ret = json_loadb(pt_buf_text(text), text->size, 0, &error);
	return *ret ? 0 : pt_fail(err, -EPROTO, "cannot read the reply: %s", error.text);
}

json_t *pt_json_peek(const struct pt_buf *text, const char *key)
{
	char pattern[32];

	/* No string holds this, as its quotes would be escaped. */
	int length = snprintf(pattern, sizeof(pattern), "\"%s\":", key);
	const char *found = strstr(pt_buf_text(text), pattern);
	if (!found)
		return NULL;
	return json_loads(found + length, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
}

static const json_t *node_at(const json_t *nodes, const json_t *index)
{
	return json_is_integer(index) ? json_array_get(nodes, json_integer_value(index)) : NULL;
}

int pt_json_unfold_tree(json_t *profile)
{
	const json_t *names = json_object_get(profile, "names");
	const json_t *nodes = json_object_get(profile, "nodes");
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(profile, "rows"), i, row) {
		json_t *stack = json_array();

		if (json_object_set_new(row, "stack", stack) < 0)
			return -ENOMEM;
		for (const json_t *node = node_at(nodes, json_object_get(row, "node")); node;
		     node = node_at(nodes, json_array_get(node, 0))) {
			size_t name = json_integer_value(json_array_get(node, 1));

			if (json_array_insert(stack, 0, json_array_get(names, name)) < 0)
				return -ENOMEM;
		}
		json_object_del(row, "node");
	}
	json_object_del(profile, "names");
	json_object_del(profile, "nodes");
	return 0;
}

void pt_warnings_log(const struct pt_reply *reply)
{
	const json_t *warning;
	size_t i;

	for (i = 0; i < reply->n_warnings; i++)
		pt_log(LOG_WARNING, "%s", reply->warnings[i].message);
	if (!reply->content_type || !pt_skip_prefix(reply->content_type, "application/json"))
		return;

	json_auto_t *warnings = pt_json_peek(&reply->body, "warnings");
	json_array_foreach(warnings, i, warning)
		pt_log(LOG_WARNING, "%s", pt_json_get_text(warning, "message"));
}
