/* The formats of a profile, one file each. A failure may also stick to the reply's body. */
#pragma once

#include "export/reply.h"
#include "profile/result.h"

enum pt_gap {
	PT_GAP_NONE,
	PT_GAP_RESTART,
	PT_GAP_EXPIRED,
	PT_GAP_MERGED,
};

/* Where a name that was escaped once is kept. */
struct pt_spelling {
	struct pt_spelling_key {
		uint32_t kind, id;
	} key;
	size_t start, size;
};

struct pt_export {
	struct pt_result *result;
	struct pt_selection *selection;
	struct pt_history *history;
	const struct pt_query *query;
	const struct pt_event *event;
	const char *gap;      /* Why a stream skipped what came before this line, or NULL. */
	uint64_t gap_samples; /* UINT64_MAX if unknown. */
	uint64_t from_ms, to_ms, lost;
	struct pt_reply *reply;
	struct pt_buf *out;
	struct pt_error *err;

	struct pt_buf spelled;
	PT_TABLE(struct pt_spelling) spellings;
};

void pt_export_init(struct pt_export *export, struct pt_result *result, struct pt_reply *reply,
		    struct pt_error *err);
void pt_export_clear(struct pt_export *export);

/* Answers a query over a range. `cursor` gives a stream's gap, and may be NULL. */
int pt_export_profile(struct pt_history *history, const struct pt_query *query, uint32_t event,
		      struct pt_range range, const struct pt_stream_cursor *cursor,
		      struct pt_reply *reply, struct pt_error *err);

/* Turns `rc`, or what stuck to the body, into the failure to return. */
int pt_reply_finish(struct pt_reply *reply, int rc, struct pt_error *err);

void pt_reply_warn(struct pt_reply *reply, const char *code, const char *format, ...)
	PT_PRINTF(3, 4);
/* Adds the warnings that any format may need. */
void pt_export_warn(struct pt_export *export);

static inline bool pt_export_is_timed(const struct pt_export *export)
{
	return export->history->report.live ||
	       (export->event->layout.sample_type & PERF_SAMPLE_TIME);
}

static inline const char *pt_weight_unit(const struct pt_event *event)
{
	return event->timer ? "nanoseconds" : "events";
}

/* A stream has sent its headers, so a format with no totals must tell of these among its rows. */
static inline bool pt_export_has_missed(const struct pt_export *export)
{
	return export->query->route == PT_ROUTE_STREAM && (export->gap || export->lost);
}

int pt_export_json(struct pt_export *export);
int pt_export_rows(struct pt_export *export);
int pt_export_tree(struct pt_export *export);
int pt_export_folded(struct pt_export *export);
int pt_export_pprof(struct pt_export *export);
int pt_export_for_compiler(struct pt_export *export);

/* The members that every JSON profile begins with. It moves the warnings into the body. */
void pt_export_json_head(struct pt_export *export);
/* Null if the event's samples have no times, as in a recording made without them. */
void pt_export_json_duration(struct pt_export *export, uint64_t ms);
void pt_export_json_other(struct pt_export *export);
void pt_export_json_warnings(struct pt_reply *reply);
/* The members that every line of format=rows begins with. */
void pt_export_rows_head(struct pt_export *export, uint64_t from_ms, uint64_t to_ms);
