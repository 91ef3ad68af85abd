/* Follows a stream as server-sent events: unlike bare lines, they carry a `seq` to resume from in
 * every format. */
#include <poll.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/backend.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/render.h"

#define RETRY_MS 250
#define TERMINAL_ROWS "10"
#define TREND_LENGTH 12

struct tail {
	struct pt_options *options;
	struct pt_output output;
	uint64_t left; /* Messages still to print. */
	bool in_json;  /* Then warnings are in the data, and not in comments. */
	bool subscribed, interrupted;
	char seq[24];		    /* Of the last whole message, or empty. */
	char next_seq[24];	    /* Of the one being read. */
	struct pt_buf message;	    /* Its data so far. */
	json_t *told;		    /* The codes of the warnings that were logged. */
	double trend[TREND_LENGTH]; /* Weight a window, the newest last. */
	size_t n_trend;
};

static void tail_clear(struct tail *tail)
{
	pt_output_clear(&tail->output);
	pt_buf_clear(&tail->message);
	json_decref(tail->told);
}

static void add_trend(struct tail *tail, const json_t *profile, struct pt_buf *out)
{
	static const char *const levels[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	double windows = pt_json_get_number(profile, "windows"), highest = 0;

	memmove(tail->trend, tail->trend + 1, sizeof(tail->trend) - sizeof(*tail->trend));
	tail->trend[TREND_LENGTH - 1] =
		windows ? pt_json_get_number(profile, "weight") / windows : 0;
	for (size_t i = 0; i < TREND_LENGTH; i++)
		highest = tail->trend[i] > highest ? tail->trend[i] : highest;
	tail->n_trend += tail->n_trend < TREND_LENGTH;
	pt_buf_printf(out, PT_GREEN "%*s", (int)(TREND_LENGTH - tail->n_trend), "");
	for (size_t i = TREND_LENGTH - tail->n_trend; i < TREND_LENGTH; i++)
		pt_buf_add_text(
			out,
			levels[tail->trend[i] > 0 ? (int)(tail->trend[i] / highest * 7.5) : 0]);
	pt_buf_add_text(out, PT_PLAIN "  ");
}

static int write_table(struct tail *tail, struct pt_error *err)
{
	struct pt_page *page = &tail->output.page;
	PT_SCOPED(pt_buf) line = { 0 };
	json_auto_t *profile = NULL;

	int r = pt_json_parse(&tail->message, &profile, err);
	if (r < 0)
		return r;
	pt_profile_trim(profile, &tail->options->keys);
	pt_page_fit(page, tail->output.fd);
	pt_buf_add_text(&line, PT_BOLD);
	pt_markup_add_time(&line, pt_json_get_time_ms(profile, "to"), false);
	pt_buf_add_text(&line, "  ");
	if (page->unicode)
		add_trend(tail, profile, &line);
	pt_render_totals(page, profile, &line);
	size_t size = line.size;
	pt_buf_add_text(&line, "; ");
	pt_render_losses(page, profile, &line);
	if (line.size == size + 2)
		pt_buf_truncate(&line, size);
	pt_page_add_paragraph(page, &line);
	pt_render_rows(page, profile, pt_keys_get(&tail->options->keys, "sort"));
	if (pt_json_get_number(profile, "samples"))
		pt_buf_add_char(&page->text, '\n');
	return pt_output_write_page(&tail->output, err);
}

/* Each gap and loss is news. For any other warning, once is enough. */
static void warn(struct tail *tail, const char *code, const char *message)
{
	struct pt_page *page = &tail->output.page;
	PT_SCOPED(pt_buf) line = { 0 };

	if (pt_streq(code, "gap") && tail->options->table) {
		pt_buf_add_text(&line, PT_YELLOW "-- ");
		pt_text_add_printable(&line, message);
		pt_buf_add_text(&line, " --");
		pt_page_add_paragraph(page, &line);
		pt_buf_add_char(&page->text, '\n');
	} else if (pt_streq(code, "gap") || pt_streq(code, "lost") ||
		   !json_object_get(tail->told, code)) {
		json_object_set_new(tail->told, code, json_true());
		pt_log(LOG_WARNING, "%s", message);
	}
}

static void take_warnings(struct tail *tail)
{
	json_auto_t *warnings = pt_json_peek(&tail->message, "warnings");
	const json_t *warning;
	size_t i;

	json_array_foreach(warnings, i, warning)
		warn(tail, pt_json_get_text(warning, "code"), pt_json_get_text(warning, "message"));
}

static int take_line(struct tail *tail, char *line, struct pt_error *err)
{
	const char *value;

	if ((value = pt_skip_prefix(line, "id:"))) {
		snprintf(tail->next_seq, sizeof(tail->next_seq), "%s", value + (*value == ' '));
	} else if ((value = pt_skip_prefix(line, "data:"))) {
		value += *value == ' ';
		if (*value)
			pt_buf_printf(&tail->message, "%s\n", value);
	} else if (pt_skip_prefix(line, ": ")) {
		char *message = line + 2, *code = strsep(&message, " ");

		warn(tail, code, message ?: "");
	}
	if (*line)
		return 0;

	if (!*tail->next_seq) { /* Asking again would only fail again. */
		json_auto_t *sentence = pt_json_peek(&tail->message, "error");

		return pt_fail(err, -EREMOTEIO, "%s", pt_json_string(sentence));
	}
	if (tail->message.error)
		return pt_fail_memory(err);
	if (tail->in_json)
		take_warnings(tail);
	int r = tail->options->table ? write_table(tail, err)
				     : pt_output_write(&tail->output, &tail->message, err);
	memcpy(tail->seq, tail->next_seq, sizeof(tail->seq));
	tail->next_seq[0] = '\0';
	pt_buf_truncate(&tail->message, 0);
	tail->left--;
	return r;
}

/* Takes the whole lines off `body`, whose first `searched` bytes are known to end none. */
static int take_lines(struct tail *tail, struct pt_buf *body, size_t searched, struct pt_error *err)
{
	char *line = body->data, *end = line ? line + searched : NULL;

	for (; end && tail->left && (end = strchr(end, '\n')); line = ++end) {
		*end = '\0';
		int r = take_line(tail, line, err);
		if (r < 0)
			return r;
	}
	if (line != body->data) {
		size_t kept = body->size - (line - body->data);

		memmove(body->data, line, kept);
		pt_buf_truncate(body, kept);
	}
	return 0;
}

static int subscribe(struct tail *tail, struct pt_request **ret, struct pt_error *err)
{
	PT_SCOPED(pt_keys) keys = { 0 };
	PT_SCOPED(pt_buf) target = { 0 };

	pt_keys_add_all(&keys, &tail->options->keys);
	if (*tail->seq)
		pt_keys_set(&keys, "after", tail->seq);
	pt_buf_add_text(&target, "/v1/stream");
	pt_keys_to_url(&keys, &target);
	if (target.error)
		return pt_fail_memory(err);
	tail->next_seq[0] = '\0';
	pt_buf_truncate(&tail->message, 0);
	return pt_request_new(tail->options->socket, target.data, "text/event-stream", ret, err);
}

/* A stream ends both when the daemon stops and when its recording does. */
static bool is_replay_over(const struct tail *tail)
{
	PT_AUTO(pt_backend) daemon = NULL;
	json_auto_t *status = NULL;

	if (pt_remote_new(tail->options->socket, &daemon, NULL) < 0 ||
	    pt_backend_ask_json(daemon, NULL, &status, NULL) < 0)
		return false;

	const json_t *source = json_object_get(status, "source");
	return pt_json_is(source, "kind", "replay") && pt_json_is(source, "state", "finished");
}

/* Prints one connection's messages. Returns 0 once there are enough, or no more to come. */
static int follow(struct tail *tail, struct pt_error *err)
{
	PT_AUTO(pt_request) request = NULL;

	int r = subscribe(tail, &request, err);
	if (r < 0)
		return r;
	while (tail->left) {
		struct pt_response *response = &request->response;
		size_t searched = response->reply.body.size;

		int more = pt_request_read(request, err);
		if (more < 0)
			return more;
		if (response->status != 200 && !more)
			return pt_request_check(request, err);
		if (response->status != 200)
			continue;

		if (tail->interrupted)
			pt_log(LOG_NOTICE, "perftapd is back");
		tail->subscribed = true;
		tail->interrupted = false;
		r = take_lines(tail, &response->reply.body, searched, err);
		if (r < 0)
			return r;
		if (!more && tail->left)
			return is_replay_over(tail)
				       ? 0
				       : pt_fail(err, -ECONNRESET, "perftapd ended the stream");
	}
	return 0;
}

static int run(struct pt_options *options, struct pt_error *err)
{
	PT_SCOPED(tail) tail = { .options = options, .left = UINT64_MAX, .told = json_object() };
	PT_SCOPED(pt_query) query = { .route = PT_ROUTE_STREAM };
	const char *count = pt_keys_get(&options->own, "count");

	if (count && (pt_parse_u64(count, &tail.left) < 0 || !tail.left))
		return pt_fail(err, -EINVAL, "--count is \"%s\"; use a number from 1 up", count);
	int r = pt_question_prepare(options, &options->keys, &query, err);
	if (r >= 0)
		r = pt_output_open(&tail.output, options, err);
	if (r < 0)
		return r;
	pt_keys_resolve_clock(&options->keys, 0);
	tail.in_json = query.format == PT_FORMAT_JSON || query.format == PT_FORMAT_TREE;
	tail.output.page.live = true;
	if (options->table && tail.output.page.width && !pt_keys_get(&options->keys, "limit"))
		pt_keys_set(&options->keys, "limit", TERMINAL_ROWS);

	/* A socket that is being made anew may for a moment be refused to the group. */
	while ((r = follow(&tail, err)) < 0 && tail.subscribed &&
	       (r == -ECONNRESET || r == -ECONNREFUSED || r == -EAGAIN || r == -EACCES)) {
		if (!tail.interrupted)
			pt_log(LOG_NOTICE, "perftapd has gone; waiting for it to return");
		tail.interrupted = true;
		poll(NULL, 0, RETRY_MS);
	}
	return r;
}

static const struct pt_option count_option = { "count", 'n', "N", "stop after N profiles" };

const struct pt_command pt_command_tail = {
	.name = "tail",
	.summary = "Print a profile for each interval, as it ends",
	.usage = "Usage: perftap tail [OPTION]...\n",
	.examples = "  perftap tail --unit nginx --interval 10s\n"
		    "  perftap tail --view branches --sort mispredicted\n"
		    "  perftap tail --view stacks --format json --count 5\n",
	.options = (const struct pt_option *const[]){ &count_option, &pt_option_output, NULL },
	.routes = 1 << PT_ROUTE_STREAM,
	.formats = "table (default), json, rows, folded or tree",
	.run = run,
};
