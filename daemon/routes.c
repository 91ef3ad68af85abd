#include "daemon/routes.h"

#include <event2/http.h>

#define STATUS_PATH "/v1/status"

static const struct route {
	const char *path;
	enum pt_answer answer;
	enum pt_route keys;
} routes[] = {
	{ "/v1/profile", PT_ANSWER_PROFILE, PT_ROUTE_PROFILE },
	{ "/v1/stream", PT_ANSWER_LINES, PT_ROUTE_STREAM },
	{ "/v1/timeline", PT_ANSWER_TIMELINE, PT_ROUTE_TIMELINE },
	{ "/debug/pprof/profile", PT_ANSWER_SCRAPE, PT_ROUTE_SCRAPE },
	{ "/metrics", PT_ANSWER_METRICS },
};

static int set_encoded(struct pt_query *query, char *pair, bool skip_after, struct pt_error *err)
{
	size_t key_size, value_size;

	PT_AUTO_FREE char *key = evhttp_uridecode(strsep(&pair, "="), true, &key_size);
	PT_AUTO_FREE char *value = evhttp_uridecode(pair ? pair : "", true, &value_size);
	if (!key || !value)
		return pt_fail_memory(err);
	if (strlen(key) != key_size || strlen(value) != value_size)
		return pt_fail(err, -EINVAL, "a query cannot hold %%00");
	return skip_after && pt_streq(key, "after") ? 0 : pt_query_set(query, key, value, err);
}

/* evhttp's own parser would take a NUL for the end, and cannot say what it dislikes. */
int pt_query_from_url(struct pt_query *query, const char *text, const char *after,
		      struct pt_error *err)
{
	PT_AUTO_FREE char *copy = strdup(text);
	if (!copy)
		return pt_fail_memory(err);

	int r = after ? pt_query_set(query, "after", after, err) : 0;
	for (char *rest = copy, *pair; r >= 0 && (pair = strsep(&rest, "&"));)
		if (*pair)
			r = set_encoded(query, pair, after, err);
	return r < 0 ? r : pt_query_finish(query, err);
}

static void ask(struct pt_dispatcher *dispatcher, struct pt_client *client,
		const struct route *route, const struct pt_http_request *request)
{
	PT_SCOPED(pt_query) query = { .route = route->keys };
	enum pt_answer answer = route->answer;
	const char *after = NULL;
	struct pt_error err;

	if (answer == PT_ANSWER_LINES) {
		if (request->accept && strcasestr(request->accept, "text/event-stream"))
			answer = PT_ANSWER_EVENTS;
		/* A browser reconnects to its first URL, whose `after` is out of date by then. */
		if (request->last_event_id && *request->last_event_id)
			after = request->last_event_id;
	}

	int r = pt_query_from_url(&query, request->query, after, &err);
	if (r < 0)
		pt_client_fail(client, pt_http_status(r), "%s", err.message);
	else
		pt_dispatcher_answer(dispatcher, client, answer, &query);
}

static void refuse_path(struct pt_client *client, const char *path)
{
	PT_SCOPED(pt_buf) valid = { 0 };

	pt_buf_add_text(&valid, STATUS_PATH);
	for (size_t i = 0; i < PT_COUNT(routes); i++)
		pt_buf_printf(&valid, ", %s", routes[i].path);
	pt_client_fail(client, PT_HTTP_NOT_FOUND, "unknown route \"%.200s\"; use one of %s", path,
		       pt_buf_text(&valid));
}

void pt_route_request(struct pt_dispatcher *dispatcher, struct pt_client *client,
		      const struct pt_http_request *request)
{
	const struct route *route = NULL;
	bool status = pt_streq(request->path, STATUS_PATH);

	for (size_t i = 0; i < PT_COUNT(routes); i++)
		if (pt_streq(request->path, routes[i].path))
			route = &routes[i];

	if (!status && !route)
		refuse_path(client, request->path);
	else if (*request->query && (status || route->answer == PT_ANSWER_METRICS))
		pt_client_fail(client, PT_HTTP_BAD_REQUEST, "%s takes no keys", request->path);
	else if (status)
		pt_dispatcher_answer_status(dispatcher, client);
	else
		ask(dispatcher, client, route, request);
}
