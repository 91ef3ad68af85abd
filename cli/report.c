#include "base/parse.h"
#include "cli/backend.h"
#include "cli/output.h"
#include "cli/render.h"

#define HIGHLIGHTS "5"

/* Checks that the options name one source, and describes it. */
static int choose_source(const struct pt_options *options, struct pt_local_options *local,
			 struct pt_error *err)
{
	const char *duration = pt_keys_get(&options->own, "duration");

	local->input = pt_keys_get(&options->own, "input");
	local->argv = options->argv;
	if (!!local->input + !!local->argv + !!duration > 1)
		return pt_fail(err, -EINVAL, "give only one of -i, --duration and -- COMMAND");
	if (duration &&
	    (pt_parse_duration(duration, &local->duration_ms) < 0 || !local->duration_ms))
		return pt_fail(err, -EINVAL, "--duration is \"%s\"; use a time such as 30s or 2m",
			       duration);
	if (pt_keys_get(&options->own, "sample") && !local->argv && !duration)
		return pt_fail(
			err, -EINVAL,
			"-e says what to sample with --duration or -- COMMAND; to choose among "
			"the events of the daemon or a recording, use --event");
	if (local->argv && pt_keys_get(&options->keys, "pid"))
		return pt_fail(err, -EINVAL,
			       "--pid does not go with a command; to sample a running process, use "
			       "--pid with --duration");
	return 0;
}

/* What costs most is seldom what runs most, so a branch table ends with that. */
static int add_highlights(struct pt_page *page, struct pt_backend *backend,
			  const struct pt_keys *keys, const json_t *profile, struct pt_error *err)
{
	bool blocks = pt_json_is(profile, "view", "blocks");
	const char *cost = blocks ? "cycles" : "mispredicted";
	PT_SCOPED(pt_keys) costliest = { 0 };
	json_auto_t *highlights = NULL;

	if (pt_keys_get(keys, "sort") ||
	    !pt_json_has(json_array_get(json_object_get(profile, "rows"), 0), cost))
		return 0;
	pt_keys_add_all(&costliest, keys);
	pt_keys_set(&costliest, "sort", cost);
	pt_keys_set(&costliest, "limit", HIGHLIGHTS);
	int r = pt_backend_ask_json(backend, &costliest, &highlights, err);
	if (r < 0)
		return r;

	json_t *rows = json_object_get(highlights, "rows");
	for (size_t i = json_array_size(rows); i-- > 0;)
		if (!pt_json_get_number(json_array_get(rows, i), cost))
			json_array_remove(rows, i);
	json_object_del(highlights, "other");
	if (json_array_size(rows))
		pt_buf_printf(&page->text, "\n" PT_BOLD "%s\n",
			      blocks ? "Slowest blocks:" : "Worst predicted:");
	pt_render_rows(page, highlights, cost);
	return 0;
}

static int write_table(struct pt_output *output, struct pt_backend *backend,
		       const struct pt_keys *keys, const struct pt_reply *reply,
		       struct pt_error *err)
{
	json_auto_t *profile = NULL;

	int r = pt_json_parse(&reply->body, &profile, err);
	if (r < 0)
		return r;
	pt_profile_trim(profile, keys);
	pt_page_fit(&output->page, output->fd);
	pt_render_heading(&output->page, "", profile);
	if (pt_json_get_number(profile, pt_profile_measure(profile)))
		pt_buf_add_char(&output->page.text, '\n');
	pt_render_rows(&output->page, profile, pt_keys_get(keys, "sort"));
	r = add_highlights(&output->page, backend, keys, profile, err);
	return r < 0 ? r : pt_output_write_page(output, err);
}

static int run(struct pt_options *options, struct pt_error *err)
{
	PT_SCOPED(pt_query) query = { .route = PT_ROUTE_PROFILE };
	struct pt_local_options local = { .own = &options->own, .query = &query };
	struct pt_keys *keys = &options->keys;
	PT_SCOPED(pt_output) output = { 0 };
	PT_AUTO(pt_backend) backend = NULL;
	PT_SCOPED(pt_reply) reply = { 0 };

	int r = choose_source(options, &local, err);
	if (r >= 0)
		r = pt_question_prepare(options, keys, &query, err);
	if (r >= 0)
		r = pt_output_open(&output, options, err);
	if (r < 0)
		return r;
	if (query.format == PT_FORMAT_PPROF && output.page.width)
		return pt_fail(err, -EINVAL, "pprof is a binary format; give -o FILE, or a pipe");

	local.keep_stdout = output.path;
	local.whole = !pt_keys_have_time(keys);
	if (local.input || local.argv || local.duration_ms) {
		r = pt_local_new(&local, &backend, err);
	} else {
		if (options->table && local.whole)
			pt_keys_set(keys, "last", "1m");
		r = pt_remote_new(options->socket, &backend, err);
	}
	if (r >= 0)
		r = pt_backend_ask(backend, keys, &reply, err);
	if (r < 0)
		return r;

	r = options->table ? write_table(&output, backend, keys, &reply, err)
			   : pt_output_write(&output, &reply.body, err);
	pt_warnings_log(&reply);
	return r < 0 ? r : backend->exit_status;
}

static const struct pt_option sample_option = {
	"sample", 'e', "SPEC",
	"what to sample without the daemon, such as cpu-clock/freq=997/; may be repeated"
};
static const struct pt_option duration_option = {
	"duration", 0, "DURATION", "sample the whole machine for this long, without the daemon"
};

const struct pt_command pt_command_report = {
	.name = "report",
	.summary = "Print one profile: of the past, a recording or a command",
	.usage = "Usage: perftap report [-i FILE] [OPTION]...\n"
		 "       perftap report [-e SPEC]... [OPTION]... -- COMMAND...\n"
		 "       perftap report [-e SPEC]... --duration DURATION [OPTION]...\n",
	.examples = "  perftap report --unit nginx --last 10m\n"
		    "  perftap report --from 03:00 --to 03:10 --view totals --by unit\n"
		    "  perftap report --view branches --sort mispredicted --object ./server\n"
		    "  perftap report -i perf.data --format folded -o stacks.txt\n"
		    "  perftap report --view stacks -- gzip -k big.log\n"
		    "  sudo perftap report -e page-faults/call-graph=auto/ --duration 30s\n",
	.options = (const struct pt_option *const[]){ &pt_option_input, &pt_option_symbols,
						      &sample_option, &duration_option,
						      &pt_option_memory, &pt_option_output, NULL },
	.routes = 1 << PT_ROUTE_PROFILE,
	.formats = "table (default), json, rows, folded, tree, pprof, bolt, llvm-profgen or "
		   "create-gcov",
	.takes_argv = true,
	.run = run,
};
