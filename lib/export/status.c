#include <inttypes.h>

#include "export/formats.h"
#include "export/json.h"
#include "perf/names.h"

struct pt_status {
	struct pt_report report;
	struct pt_tally *totals; /* By event. */
	uint64_t seq, samples, lost;
	size_t history_bytes, tables_bytes;
};

int pt_status_new(const struct pt_history *history, struct pt_status **ret)
{
	PT_AUTO(pt_status) status = calloc(1, sizeof(*status));

	if (!status || pt_report_copy(&history->report, &status->report) < 0)
		return -ENOMEM;
	status->totals = calloc(history->totals.count + 1, sizeof(*status->totals));
	if (!status->totals)
		return -ENOMEM;
	for (size_t i = 0; i < history->totals.count; i++) {
		status->totals[i] = history->totals.items[i];
		status->samples += status->totals[i].samples;
	}
	status->seq = pt_history_seq(history);
	status->lost = history->lost;
	status->history_bytes = pt_history_bytes(history);
	status->tables_bytes = pt_objects_bytes(history->dict.registry);
	*ret = PT_MOVE(status);
	return 0;
}

void pt_status_free(struct pt_status *status)
{
	if (!status)
		return;
	pt_vec_clear(&status->report.events);
	free(status->totals);
	free(status);
}

void pt_status_summarize(const struct pt_status *status, struct pt_buf *out)
{
	size_t running = 0, unavailable = 0;

	pt_for_each(event, &status->report.events) {
		running += event->state == PT_EVENT_RUNNING;
		unavailable += event->state == PT_EVENT_UNAVAILABLE;
	}
	pt_buf_printf(out, "%zu event%s", running, running == 1 ? "" : "s");
	if (unavailable)
		pt_buf_printf(out, " (%zu more unavailable)", unavailable);
	pt_buf_printf(out, ", %" PRIu64 " samples, %" PRIu64 " lost", status->samples,
		      status->lost);
}

/* What has come is better proof than what was granted. */
static void add_granted(struct pt_buf *out, const char *name, enum pt_granted granted, bool seen)
{
	if (granted == PT_GRANTED_UNKNOWN && !seen)
		pt_json_literal(out, name, "null");
	else
		pt_json_bool(out, name, seen || granted == PT_GRANTED_YES);
}

static void add_branches(struct pt_buf *out, const struct pt_event *event,
			 const struct pt_tally *total)
{
	const struct pt_branch_caps *caps = &event->branch_caps;
	bool unreported = !total->has_prediction && (total->branches || event->emulated);

	pt_json_number(out, "branches", total->branches);
	pt_json_number(out, "branches_skipped", total->branches_skipped);
	pt_json_count(out, "mispredicted", !unreported, total->mispredicted);
	if (!(event->layout.sample_type & PERF_SAMPLE_BRANCH_STACK) ||
	    event->state == PT_EVENT_UNAVAILABLE) {
		pt_json_literal(out, "branch_stack", "null");
		return;
	}
	pt_json_literal(out, "branch_stack", "{");
	pt_json_count(out, "depth", caps->depth, caps->depth);
	add_granted(out, "mispredicts", caps->mispredicts, total->has_prediction);
	add_granted(out, "cycles", caps->cycles, total->has_cycles);
	add_granted(out, "types", caps->types, false);
	pt_buf_add_char(out, '}');
}

static void add_event(struct pt_buf *out, const struct pt_event *event,
		      const struct pt_tally *total, bool live)
{
	static const char *const states[] = { "running", "unavailable", "stopped" };

	pt_json_literal(out, NULL, "{");
	pt_json_text(out, "name", event->name);
	pt_json_text(out, "state", states[event->state]);
	pt_json_text(out, "reason", *event->reason ? event->reason : NULL);
	pt_json_bool(out, "emulated", event->emulated);
	pt_json_literal(out, "sample_type", "[");
	for (unsigned bit = 0; bit < 64; bit++) {
		if ((event->layout.sample_type >> bit & 1) && pt_sample_bit_name(bit))
			pt_json_text(out, NULL, pt_sample_bit_name(bit));
	}
	pt_buf_add_char(out, ']');
	pt_json_text(out, "call_graph", pt_call_graph_name(event->call_graph));
	pt_json_text(out, "weight_unit", pt_weight_unit(event));
	pt_json_number(out, "samples", total->samples);
	pt_json_number(out, "weight", total->weight);
	pt_json_count(out, "lost", live, total->lost);
	pt_json_number(out, "truncated", total->truncated);
	pt_json_number(out, "throttled", event->throttled);
	pt_json_share(out, "running_share", true, event->running_ns, event->enabled_ns);
	add_branches(out, event, total);
	pt_buf_add_char(out, '}');
}

static void add_memory(struct pt_buf *out, const struct pt_status *status,
		       const struct pt_serving *serving)
{
	pt_json_literal(out, "memory", "{");
	pt_json_count(out, "limit", serving->memory_bytes, serving->memory_bytes);
	pt_json_number(out, "history", status->history_bytes);
	pt_json_number(out, "tables", status->tables_bytes);
	pt_json_number(out, "tasks", status->report.tasks_bytes);
	pt_json_number(out, "held", status->report.held_bytes);
	pt_json_number(out, "replies", serving->reply_bytes);
	pt_json_number(out, "rings", status->report.totals.ring_bytes);
	pt_buf_add_char(out, '}');
}

int pt_reply_status(const struct pt_status *status, const struct pt_serving *serving,
		    struct pt_reply *reply, struct pt_error *err)
{
	static const struct pt_serving unserved;
	const struct pt_report *report = &status->report;
	struct pt_buf *out = &reply->body;

	serving = serving ?: &unserved;
	reply->content_type = "application/json";
	pt_json_literal(out, NULL, "{");
	pt_json_text(out, "version", PACKAGE_VERSION);
	pt_json_literal(out, "source", "{");
	pt_json_text(out, "kind", report->live ? "live" : "replay");
	pt_json_text(out, "state", report->finished ? "finished" : "running");
	pt_buf_add_char(out, '}');
	pt_json_text(out, "host", *report->host ? report->host : NULL);
	pt_json_count(out, "cpus", report->totals.cpus, report->totals.cpus);
	pt_json_number(out, "seq", status->seq);
	pt_json_number(out, "window_ms", report->window_ms);
	pt_json_number(out, "samples", status->samples);
	pt_json_number(out, "lost", status->lost);
	pt_json_number(out, "lost_samples", report->totals.lost_samples);
	pt_json_number(out, "late", report->late);
	pt_json_number(out, "held", report->held);
	pt_json_number(out, "malformed", report->totals.malformed);
	pt_json_number(out, "record_bytes", report->totals.record_bytes);
	pt_json_number(out, "subscribers", serving->subscribers);
	add_memory(out, status, serving);
	if (*report->warning)
		pt_reply_warn(reply, "source", "%s", report->warning);
	pt_export_json_warnings(reply);

	pt_json_literal(out, "events", "[");
	for (size_t i = 0; i < report->events.count; i++)
		add_event(out, &report->events.items[i], &status->totals[i], report->live);
	pt_buf_add_text(out, "]}\n");
	return pt_reply_finish(reply, 0, err);
}
