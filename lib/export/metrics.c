/* The Prometheus text format. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/formats.h"

/* A reload can give two events one name, and two units can be spelled alike, but a series must come
 * only once. So each family is summed by its labels first. */
struct family {
	struct pt_buf *out;
	struct pt_pool labels;
	PT_VEC(uint64_t) values;
};

static void add_label(struct pt_buf *out, const char *name, const char *value)
{
	PT_SCOPED(pt_buf) printable = { 0 };

	pt_text_add_printable(&printable, value);
	pt_buf_printf(out, "%s%s=\"", out->size ? "," : "", name);
	for (size_t i = 0; i < printable.size; i++) {
		if (printable.data[i] == '"' || printable.data[i] == '\\')
			pt_buf_add_char(out, '\\');
		pt_buf_add_char(out, printable.data[i]);
	}
	pt_buf_add_char(out, '"');
	out->error = out->error ?: printable.error;
}

/* `name` and `unit` may be NULL. */
static void add(struct family *family, const char *name, const char *value, const char *unit,
		uint64_t amount)
{
	PT_SCOPED(pt_buf) labels = { 0 };
	uint32_t id;

	if (name)
		add_label(&labels, name, value);
	if (unit)
		add_label(&labels, "unit", unit);
	if (labels.error || pt_pool_add_text(&family->labels, pt_buf_text(&labels), &id) < 0 ||
	    (id > family->values.count && pt_vec_push(&family->values, 0) < 0) ||
	    id > family->values.count)
		family->out->error = -ENOMEM;
	else
		family->values.items[id - 1] += amount;
}

/* Writes what was added, and starts afresh. The values of a family in seconds are nanoseconds. */
static void flush(struct family *family, const char *name, const char *help)
{
	struct pt_buf *out = family->out;

	pt_buf_printf(out, "# HELP perftap_%s %s\n# TYPE perftap_%s %s\n", name, help, name,
		      strstr(name, "_total") ? "counter" : "gauge");
	for (uint32_t id = 1; id <= family->values.count; id++) {
		const char *labels = pt_pool_get(&family->labels, id);
		uint64_t value = family->values.items[id - 1];

		pt_buf_printf(out, "perftap_%s", name);
		if (*labels)
			pt_buf_printf(out, "{%s}", labels);
		if (strstr(name, "_seconds"))
			pt_buf_printf(out, " %" PRIu64 ".%09" PRIu64 "\n", value / PT_NS_PER_S,
				      value % PT_NS_PER_S);
		else
			pt_buf_printf(out, " %" PRIu64 "\n", value);
	}
	pt_pool_clear(&family->labels);
	pt_vec_clear(&family->values);
}

static void add_units(struct family *family, const struct pt_history *history, bool seconds)
{
	pt_for_each(total, &history->unit_totals) {
		const struct pt_event *event = &history->report.events.items[total->key.event];

		if (!seconds || event->timer)
			add(family, "event", event->name,
			    pt_pool_get(&history->units, total->key.unit) ?: "",
			    seconds ? total->weight : total->samples);
	}
}

static void add_events(struct family *family, const struct pt_history *history)
{
	static const char *const families[][2] = {
		{ "event_up", "Whether the event is being sampled." },
		{ "event_lost_records_total", "Records of the event that a full ring dropped." },
		{ "truncated_stacks_total", "Stacks that did not reach their root." },
		{ "throttles_total",
		  "Times that the kernel paused the event for firing too often." },
		{ "branches_total", "Branch entries received." },
	};

	for (size_t i = 0; i < PT_COUNT(families); i++) {
		for (uint32_t index = 0; index < history->report.events.count; index++) {
			const struct pt_event *event = &history->report.events.items[index];
			const struct pt_tally *total = pt_history_total(history, index);
			const uint64_t values[PT_COUNT(families)] = {
				event->state == PT_EVENT_RUNNING, total->lost, total->truncated,
				event->throttled, total->branches
			};

			add(family, "event", event->name, NULL, values[i]);
		}
		flush(family, families[i][0], families[i][1]);
	}
}

static void add_single(struct family *family, const char *name, const char *help, uint64_t value)
{
	add(family, NULL, NULL, NULL, value);
	flush(family, name, help);
}

int pt_reply_metrics(struct pt_history *history, const struct pt_serving *serving,
		     struct pt_reply *reply, struct pt_error *err)
{
	const struct pt_report *report = &history->report;
	struct family family = { .out = &reply->body };

	reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
	add_units(&family, history, false);
	flush(&family, "samples_total", "Samples taken.");
	add_units(&family, history, true);
	flush(&family, "cpu_seconds_total", "CPU time that a timer event's samples stand for.");
	add_events(&family, history);
	add_single(&family, "lost_records_total", "Records that a full ring dropped.",
		   history->lost);
	add_single(&family, "lost_samples_total", "Samples that the hardware dropped.",
		   report->totals.lost_samples);
	add_single(&family, "late_samples_total",
		   "Samples that came after their window was sealed.", report->late);
	add_single(&family, "malformed_records_total", "Records that could not be decoded.",
		   report->totals.malformed);
	add_single(&family, "subscribers", "Open streams.", serving ? serving->subscribers : 0);

	add(&family, "part", "history", NULL, pt_history_bytes(history));
	add(&family, "part", "tables", NULL, pt_objects_bytes(history->dict.registry));
	add(&family, "part", "tasks", NULL, report->tasks_bytes);
	add(&family, "part", "held", NULL, report->held_bytes);
	add(&family, "part", "replies", NULL, serving ? serving->reply_bytes : 0);
	add(&family, "part", "rings", NULL, report->totals.ring_bytes);
	flush(&family, "memory_bytes", "Memory in use.");
	return pt_reply_finish(reply, 0, err);
}
