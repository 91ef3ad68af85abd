/* format=json. */
#include "export/json.h"
#include "export/spell.h"

void pt_export_json_warnings(struct pt_reply *reply)
{
	struct pt_buf *out = &reply->body;

	pt_json_literal(out, "warnings", "[");
	for (size_t i = 0; i < reply->n_warnings; i++) {
		pt_json_literal(out, NULL, "{");
		pt_json_text(out, "code", reply->warnings[i].code);
		pt_json_text(out, "message", reply->warnings[i].message);
		pt_buf_add_char(out, '}');
	}
	pt_buf_add_char(out, ']');
	reply->n_warnings = 0;
}

static void add_gap(const struct pt_export *export, struct pt_buf *out)
{
	if (!export->gap) {
		pt_json_literal(out, "gap", "null");
		return;
	}
	pt_json_literal(out, "gap", "{");
	pt_json_text(out, "reason", export->gap);
	pt_json_count(out, "samples", export->gap_samples != UINT64_MAX, export->gap_samples);
	pt_buf_add_char(out, '}');
}

void pt_export_json_duration(struct pt_export *export, uint64_t ms)
{
	pt_json_count(export->out, "duration_ms", pt_export_is_timed(export), ms);
}

void pt_export_json_head(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	struct pt_buf *out = export->out;

	export->reply->content_type = "application/json";
	pt_json_literal(out, NULL, "{");
	pt_json_text(out, "event", export->event->name);
	pt_json_text(out, "view", pt_view_names[export->query->view]);
	pt_json_bool(out, "emulated", export->event->emulated);
	pt_json_number(out, "seq", pt_history_seq_of(export->history, result->range.end) - 1);
	pt_json_number(out, "windows", result->range.end - result->range.first);
	add_gap(export, out);
	pt_json_time(out, "from", export->from_ms);
	pt_json_time(out, "to", export->to_ms);
	pt_export_json_duration(export, export->to_ms - export->from_ms);
	pt_json_number(out, "samples", result->samples);
	pt_json_number(out, "weight", result->weight);
	pt_json_text(out, "weight_unit", pt_weight_unit(export->event));
	if (pt_view_is_of_branches(export->query->view))
		pt_json_number(out, "count", result->count);
	pt_json_number(out, "lost", export->lost);
	pt_json_number(out, "truncated", result->truncated);
	pt_export_json_warnings(export->reply);
}

void pt_export_json_other(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	struct pt_buf *out = export->out;

	pt_json_literal(out, "other", "{");
	if (pt_view_is_of_branches(export->query->view)) {
		pt_json_number(out, "count", result->other.count);
	} else {
		pt_json_number(out, "samples", result->other.samples);
		pt_json_number(out, "weight", result->other.weight);
	}
	pt_json_number(out, "evicted", result->other.evicted);
	pt_buf_add_char(out, '}');
}

int pt_export_json(struct pt_export *export)
{
	struct pt_buf *out = export->out;

	pt_export_json_head(export);
	pt_json_literal(out, "rows", "[");
	pt_for_each(row, &export->result->rows) {
		if (out->error)
			break;
		pt_json_literal(out, NULL, "{");
		pt_spell_row(export, row, false);
		pt_buf_add_char(out, '}');
	}
	pt_buf_add_char(out, ']');
	pt_export_json_other(export);
	pt_buf_add_text(out, "}\n");
	return 0;
}
