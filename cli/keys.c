#include "cli/keys.h"

#include <event2/http.h>
#include <time.h>

void pt_keys_add(struct pt_keys *keys, const char *name, const char *value)
{
	struct pt_key key = { .name = pt_arena_copy(&keys->texts, name, strlen(name)),
			      .value = pt_arena_copy(&keys->texts, value, strlen(value)) };

	if (!key.name || !key.value || pt_vec_push(&keys->list, key) < 0)
		keys->error = -ENOMEM;
}

void pt_keys_add_all(struct pt_keys *keys, const struct pt_keys *more)
{
	pt_for_each(key, &more->list)
		pt_keys_add(keys, key->name, key->value);
	if (more->error)
		keys->error = more->error;
}

void pt_keys_set(struct pt_keys *keys, const char *name, const char *value)
{
	size_t kept = 0;

	pt_for_each(key, &keys->list)
		if (!pt_streq(key->name, name))
			keys->list.items[kept++] = *key;
	keys->list.count = kept;
	if (value)
		pt_keys_add(keys, name, value);
}

void pt_keys_clear(struct pt_keys *keys)
{
	pt_vec_clear(&keys->list);
	pt_arena_clear(&keys->texts);
	keys->error = 0;
}

const char *pt_keys_get(const struct pt_keys *keys, const char *name)
{
	const char *value = NULL;

	pt_for_each(key, &keys->list)
		if (pt_streq(key->name, name))
			value = key->value;
	return value;
}

bool pt_keys_have_time(const struct pt_keys *keys)
{
	return pt_keys_get(keys, "last") || pt_keys_get(keys, "from") || pt_keys_get(keys, "to");
}

/* Resolves one key to the nearest such time from `*instant` in a direction, 1 or -1. */
static bool resolve_clock(struct pt_keys *keys, const char *name, time_t *instant, int direction)
{
	const char *text = pt_keys_get(keys, name);
	struct tm clock = { 0 }, day;
	char resolved[32];

	const char *rest = text ? strptime(text, "%H:%M", &clock) : NULL;
	if (rest && *rest)
		rest = strptime(rest, ":%S", &clock);
	if (!rest || *rest)
		return false;

	time_t found;
	for (int days = 0;; days += direction) {
		/* By the calendar, as a day is not always 24 hours. */
		localtime_r(instant, &day);
		day.tm_mday += days;
		day.tm_hour = clock.tm_hour;
		day.tm_min = clock.tm_min;
		day.tm_sec = clock.tm_sec;
		day.tm_isdst = -1;
		found = mktime(&day);
		if (days || (direction > 0 ? found > *instant : found <= *instant))
			break;
	}
	*instant = found > 0 ? found : 0;
	strftime(resolved, sizeof(resolved), "%FT%TZ", gmtime_r(instant, &day));
	pt_keys_set(keys, name, resolved);
	return true;
}

void pt_keys_resolve_clock(struct pt_keys *keys, uint64_t now_ms)
{
	time_t instant = now_ms ? (time_t)(now_ms / 1000) : time(NULL);
	bool has_from = resolve_clock(keys, "from", &instant, -1);

	resolve_clock(keys, "to", &instant, has_from ? 1 : -1);
}

int pt_keys_to_query(const struct pt_keys *keys, struct pt_query *query, struct pt_error *err)
{
	if (keys->error)
		return pt_fail_memory(err);
	pt_for_each(key, &keys->list) {
		int r = pt_query_set(query, key->name, key->value, err);
		if (r == -EINVAL && pt_streq(key->name, "format"))
			return pt_fail(err, r, "%s; the default is table", err->message);
		if (r < 0)
			return r;
	}
	return pt_query_finish(query, err);
}

void pt_keys_to_url(const struct pt_keys *keys, struct pt_buf *out)
{
	if (keys->error)
		out->error = keys->error;
	pt_for_each(key, &keys->list) {
		PT_AUTO_FREE char *value = evhttp_uriencode(key->value, -1, false);

		if (value)
			pt_buf_printf(out, "%c%s=%s", key == keys->list.items ? '?' : '&',
				      key->name, value);
		else
			out->error = -ENOMEM;
	}
}
