/* Samples over time: the totals view, once for each step that has any. */
#include "export/json.h"
#include "export/spell.h"

struct timeline {
	struct pt_export *export;
	struct pt_query unlimited;
	pt_id_set shown; /* The groups with rows of their own. */
	bool as_rows;
};

static void timeline_clear(struct timeline *timeline)
{
	pt_table_clear(&timeline->shown);
}

static void add_row(const struct timeline *timeline, const struct pt_row *row, uint64_t from_ms,
		    uint64_t to_ms)
{
	struct pt_export *export = timeline->export;

	if (timeline->as_rows) {
		pt_export_rows_head(export, from_ms, to_ms);
	} else {
		pt_json_literal(export->out, NULL, "{");
		pt_json_time(export->out, "time", from_ms);
		pt_export_json_duration(export, to_ms - from_ms);
	}
	pt_spell_row(export, row, true);
	if (!row->key.group || timeline->as_rows)
		pt_json_bool(export->out, "other", !row->key.group);
	pt_buf_add_text(export->out, timeline->as_rows ? "}\n" : "}");
}

static int add_step(const struct timeline *timeline, struct pt_range range, uint64_t from_ms,
		    uint64_t to_ms)
{
	const struct pt_export *export = timeline->export;
	PT_SCOPED(pt_result) result = { 0 };

	if (pt_result_init(&result, export->selection, range) < 0)
		return -ENOMEM;

	/* The time before the first window counts as quiet, so that steps stay aligned. */
	if (export->result->range.first > export->history->first_window)
		from_ms = pt_max(from_ms, export->from_ms);
	to_ms = pt_min(to_ms, export->to_ms);

	struct pt_row other = { .samples = result.other.samples, .weight = result.other.weight };
	pt_for_each(row, &result.rows) {
		if (pt_table_get(&timeline->shown, &row->key.group)) {
			add_row(timeline, row, from_ms, to_ms);
		} else {
			other.samples += row->samples;
			other.weight += row->weight;
		}
	}
	if (other.samples)
		add_row(timeline, &other, from_ms, to_ms);
	return export->out->error;
}

/* A span cannot be split, so the steps that it touches become one. */
static int add_steps(const struct timeline *timeline)
{
	const struct pt_export *export = timeline->export;
	const pt_calendar *calendar = &export->history->calendar;
	uint64_t step_ms = export->query->step_ms, from_ms = 0, to_ms = 0;
	struct pt_range range = { 0 };

	pt_for_each_span(span, export->selection->track, export->result->range) {
		uint64_t start_ms = pt_calendar_start_ms(calendar, span->first);

		if (start_ms >= to_ms) {
			int rc = range.end ? add_step(timeline, range, from_ms, to_ms) : 0;
			if (rc < 0)
				return rc;
			range.first = span->first;
			from_ms = start_ms - start_ms % step_ms;
		}
		range.end = span->last + 1;
		to_ms = pt_round_up(pt_calendar_end_ms(calendar, span->last), step_ms);
	}
	return range.end ? add_step(timeline, range, from_ms, to_ms) : 0;
}

int pt_reply_timeline(struct pt_history *history, const struct pt_query *query,
		      struct pt_reply *reply, struct pt_error *err)
{
	struct pt_range range = pt_choose_range(history, query);
	PT_SCOPED(pt_selection) selection = { 0 };
	PT_SCOPED(pt_result) all = { 0 };
	PT_SCOPED(pt_export) export = { 0 };
	PT_SCOPED(timeline) timeline = { &export, *query,
					 .as_rows = query->format == PT_FORMAT_ROWS };
	uint32_t event = 0;

	int rc = pt_choose_event(history, query, range, &event, err);
	if (rc < 0)
		return rc;
	if (pt_selection_init(&selection, history, query, event) < 0 ||
	    pt_result_init(&all, &selection, range) < 0)
		return pt_fail_memory(err);
	pt_export_init(&export, &all, reply, err);
	pt_export_warn(&export);

	/* The limit picks the heaviest groups of the whole range, the same for every step. */
	pt_for_each(row, &all.rows) {
		if (!pt_table_put(&timeline.shown, &row->key.group))
			return pt_fail_memory(err);
	}
	timeline.unlimited.limit = 0;
	selection.query = &timeline.unlimited;

	reply->content_type = "application/x-ndjson";
	if (!timeline.as_rows) {
		pt_export_json_head(&export);
		pt_json_number(export.out, "step_ms", query->step_ms);
		pt_json_literal(export.out, "rows", "[");
	}
	rc = add_steps(&timeline);
	if (!timeline.as_rows)
		pt_buf_add_text(export.out, "]}\n");
	return pt_reply_finish(reply, rc, err);
}
