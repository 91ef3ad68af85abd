#include "tests/fuzz/pipeline.h"

#include <jansson.h>
#include <zlib.h>

#include "base/text.h"
#include "daemon/routes.h"
#include "export/pprof.pb-c.h"
#include "tests/fuzz/fuzz.h"

int pipeline_run(struct pipeline *pipeline, struct pt_error *err)
{
	struct pt_objects_options objects = { pipeline->source, -1, &pipeline->symbols,
					      !!pipeline->symbols };

	int r = pipeline->objects ? 0 : pt_objects_new(&objects, &pipeline->objects, err);
	if (r == 0)
		r = pt_history_new(pipeline->objects, pipeline->history_bytes, &pipeline->history,
				   err);
	if (r < 0)
		return r;

	struct pt_collector_options collector = { .source = pipeline->source,
						  .objects = pipeline->objects,
						  .window_ms = 1000,
						  .take = pt_history_take,
						  .context = pipeline->history };
	r = pt_collector_new(&collector, &pipeline->collector, err) ?: 1;
	while (r > 0)
		r = pt_collector_step(pipeline->collector, -1, err);
	return r;
}

void pipeline_clear(struct pipeline *pipeline)
{
	pt_collector_free(pipeline->collector);
	pt_history_free(pipeline->history);
	pt_objects_free(pipeline->objects);
	pt_source_free(pipeline->source);
}

static int answer(struct pt_history *history, struct pt_query *query, const char *keys,
		  struct pt_reply *reply, struct pt_error *err)
{
	struct pt_stream_cursor cursor;

	int r = pt_query_from_url(query, keys, NULL, err);
	if (r < 0)
		return r;
	if (query->route == PT_ROUTE_PROFILE)
		return pt_reply_profile(history, query, reply, err);
	if (query->route == PT_ROUTE_TIMELINE)
		return pt_reply_timeline(history, query, reply, err);
	return pt_stream_start(history, query, &cursor, err)
		       ?: pt_stream_next(history, query, &cursor, reply, err);
}

int ask(struct pt_history *history, enum pt_route route, const char *keys, struct pt_reply *reply,
	struct pt_error *err)
{
	PT_SCOPED(pt_query) query = { .route = route };

	return answer(history, &query, keys, reply, err);
}

static void check_printable(const char *line)
{
	PT_SCOPED(pt_buf) printable = { 0 };

	pt_text_add_printable(&printable, line);
	require(pt_streq(pt_buf_text(&printable), line));
}

static void check_json(const char *line)
{
	json_error_t error;
	json_auto_t *json =
		json_loads(line, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);

	if (!json)
		fprintf(stderr, "%s in %s\n", error.text, line);
	require(json_is_object(json));
}

static void check_folded(const char *line)
{
	const char *count = strrchr(line, ' ');

	check_printable(line);
	require(count && count > line && *++count && !count[strspn(count, "0123456789")]);
}

static size_t check_lines(const struct pt_buf *body, void (*check)(const char *line))
{
	PT_AUTO_FREE char *copy = strdup(pt_buf_text(body));
	size_t count = 0;

	require(copy && strlen(copy) == body->size);
	for (char *rest = copy; *rest; count++) {
		check(strsep(&rest, "\n"));
		require(rest);
	}
	return count;
}

static void check_pprof(const struct pt_buf *body)
{
	z_stream zlib = { .next_in = (Bytef *)body->data, .avail_in = body->size };
	PT_SCOPED(pt_buf) plain = { 0 };
	Bytef chunk[4096];
	int status;

	require(inflateInit2(&zlib, MAX_WBITS + 16) == Z_OK);
	do {
		zlib.next_out = chunk;
		zlib.avail_out = sizeof(chunk);
		status = inflate(&zlib, Z_NO_FLUSH);
		pt_buf_add(&plain, chunk, sizeof(chunk) - zlib.avail_out);
	} while (status == Z_OK);
	require(status == Z_STREAM_END && !zlib.avail_in);
	inflateEnd(&zlib);

	Pprof__Profile *profile =
		pprof__profile__unpack(NULL, plain.size, (const void *)plain.data);
	require(profile);
	pprof__profile__free_unpacked(profile, NULL);
}

void check_answer(struct pt_history *history, enum pt_route route, const char *keys)
{
	PT_SCOPED(pt_query) query = { .route = route };
	PT_SCOPED(pt_reply) reply = { .body.limit = PT_MIB };
	struct pt_error err = { "" };

	int r = answer(history, &query, keys, &reply, &err);
	if (r < 0) {
		require((r == -EINVAL || r == -ENOENT || r == -EFBIG) && *err.message);
		return;
	}
	if (r == 0 && (route == PT_ROUTE_STREAM || route == PT_ROUTE_SCRAPE))
		return;

	require(reply.content_type);
	for (size_t i = 0; i < reply.n_warnings; i++)
		check_printable(reply.warnings[i].message);
	if (query.format == PT_FORMAT_JSON || query.format == PT_FORMAT_TREE)
		require(check_lines(&reply.body, check_json) == 1);
	else if (query.format == PT_FORMAT_ROWS)
		check_lines(&reply.body, check_json);
	else if (query.format == PT_FORMAT_FOLDED)
		check_lines(&reply.body, check_folded);
	else if (query.format == PT_FORMAT_PPROF)
		check_pprof(&reply.body);
	else
		check_lines(&reply.body, check_printable);
}

void check_answers(struct pt_history *history)
{
	static const char *const questions[] = {
		"by=comm,process,cgroup,unit,container,pod_uid",
		"view=totals&by=object,pid,tid&format=rows",
		"format=folded&by=comm,object",
		"format=pprof&by=comm,cgroup",
		"format=tree&match=a",
		"view=branches",
		"view=blocks",
		"view=calls",
		"format=bolt",
		"format=llvm-profgen",
		"format=create-gcov",
	};
	PT_AUTO(pt_status) status = NULL;
	PT_SCOPED(pt_reply) described = { 0 };
	PT_SCOPED(pt_reply) metrics = { 0 };

	require(pt_status_new(history, &status) == 0);
	require(pt_reply_status(status, NULL, &described, NULL) == 0);
	require(check_lines(&described.body, check_json) == 1);
	require(pt_reply_metrics(history, NULL, &metrics, NULL) == 0);
	check_lines(&metrics.body, check_printable);

	for (size_t i = 0; i < PT_COUNT(questions); i++)
		check_answer(history, PT_ROUTE_PROFILE, questions[i]);
	check_answer(history, PT_ROUTE_TIMELINE, "by=comm");
	check_answer(history, PT_ROUTE_STREAM, "after=0&view=stacks");
}
