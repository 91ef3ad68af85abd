/* format=rows: a flat JSON line a row, for a database. */
#include "export/json.h"
#include "export/spell.h"

void pt_export_rows_head(struct pt_export *export, uint64_t from_ms, uint64_t to_ms)
{
	const char *host = export->history->report.host;

	pt_json_literal(export->out, NULL, "{");
	pt_json_time(export->out, "time", from_ms);
	pt_export_json_duration(export, to_ms - from_ms);
	pt_json_text(export->out, "host", *host ? host : NULL);
	pt_json_text(export->out, "event", export->event->name);
}

static void add_missed(const struct pt_export *export)
{
	pt_json_text(export->out, "gap", export->gap);
	pt_json_count(export->out, "gap_samples", export->gap && export->gap_samples != UINT64_MAX,
		      export->gap_samples);
	pt_json_number(export->out, "lost", export->lost);
}

int pt_export_rows(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	bool of_branches = pt_view_is_of_branches(export->query->view);
	bool missed = pt_export_has_missed(export);
	struct pt_row other = { 0 };
	struct pt_buf *out = export->out;
	PT_SCOPED(pt_buf) head = { 0 };

	export->reply->content_type = "application/x-ndjson";
	export->out = &head;
	pt_export_rows_head(export, export->from_ms, export->to_ms);
	export->out = out;
	if (head.error)
		return head.error;

	if (of_branches) {
		other.count = result->other.count;
	} else {
		other.samples = result->other.samples;
		other.weight = result->other.weight;
	}
	for (size_t i = 0; i < result->rows.count + (other.count || missed) && !out->error; i++) {
		bool is_other = i == result->rows.count;

		pt_buf_add(out, head.data, head.size);
		pt_spell_row(export, is_other ? &other : &result->rows.items[i], true);
		pt_json_bool(out, "other", is_other);
		if (is_other && missed)
			add_missed(export);
		pt_buf_add_text(out, "}\n");
	}
	return 0;
}
