#include "export/formats.h"

void pt_reply_clear(struct pt_reply *reply)
{
	pt_buf_clear(&reply->body);
	reply->content_type = NULL;
	reply->n_warnings = 0;
}

int pt_reply_finish(struct pt_reply *reply, int rc, struct pt_error *err)
{
	rc = rc < 0 ? rc : reply->body.error;
	if (rc == -EFBIG)
		return pt_fail(err, rc,
			       "the reply would be larger than %zu KiB; ask for less with limit=, "
			       "last= or "
			       "a filter, use format=tree or pprof for stacks, or raise memory",
			       reply->body.limit / PT_KIB);
	return rc == -ENOMEM ? pt_fail_memory(err) : rc;
}

/* A recording knows its losses only by ring, so there they may be any event's. */
static uint64_t count_lost(const struct pt_result *result)
{
	const struct pt_history *history = result->selection->history;
	uint64_t lost = 0;

	if (history->report.live)
		return result->unfiltered.lost;
	pt_for_each_span(span, &history->stacks, result->range) {
		pt_for_each(known, &span->tallies)
			lost += known->tally.lost;
	}
	return lost;
}

void pt_export_init(struct pt_export *export, struct pt_result *result, struct pt_reply *reply,
		    struct pt_error *err)
{
	struct pt_selection *selection = result->selection;
	struct pt_history *history = selection->history;

	*export = (struct pt_export){
		.result = result,
		.selection = selection,
		.history = history,
		.query = selection->query,
		.event = &history->report.events.items[selection->event],
		.from_ms = pt_range_from_ms(history, result->range),
		.to_ms = pt_range_to_ms(history, result->range),
		.lost = count_lost(result),
		.reply = reply,
		.out = &reply->body,
		.err = err,
	};
}

void pt_export_clear(struct pt_export *export)
{
	pt_buf_clear(&export->spelled);
	pt_table_clear(&export->spellings);
}

int pt_export_profile(struct pt_history *history, const struct pt_query *query, uint32_t event,
		      struct pt_range range, const struct pt_stream_cursor *cursor,
		      struct pt_reply *reply, struct pt_error *err)
{
	static int (*const formats[])(struct pt_export *) = {
		[PT_FORMAT_JSON] = pt_export_json,
		[PT_FORMAT_ROWS] = pt_export_rows,
		[PT_FORMAT_FOLDED] = pt_export_folded,
		[PT_FORMAT_PPROF] = pt_export_pprof,
		[PT_FORMAT_BOLT] = pt_export_for_compiler,
		[PT_FORMAT_LLVM_PROFGEN] = pt_export_for_compiler,
		[PT_FORMAT_CREATE_GCOV] = pt_export_for_compiler,
		[PT_FORMAT_TREE] = pt_export_tree,
	};
	static const char *const gaps[] = { NULL, "restart", "expired", "merged" };
	PT_SCOPED(pt_selection) selection = { 0 };
	PT_SCOPED(pt_result) result = { 0 };
	PT_SCOPED(pt_export) export = { 0 };

	if (pt_selection_init(&selection, history, query, event) < 0 ||
	    pt_result_init(&result, &selection, range) < 0)
		return pt_fail_memory(err);
	pt_export_init(&export, &result, reply, err);
	if (cursor) {
		export.gap = gaps[cursor->gap];
		export.gap_samples = cursor->gap_samples;
	}
	pt_export_warn(&export);
	return pt_reply_finish(reply, formats[query->format](&export), err);
}

int pt_reply_profile(struct pt_history *history, const struct pt_query *query,
		     struct pt_reply *reply, struct pt_error *err)
{
	struct pt_range range = pt_choose_range(history, query);
	uint32_t event = 0;

	int rc = pt_choose_event(history, query, range, &event, err);
	return rc < 0 ? rc : pt_export_profile(history, query, event, range, NULL, reply, err);
}
