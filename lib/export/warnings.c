/* What a reader should know before trusting a profile. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "export/formats.h"
#include "profile/shed.h"

#define THIN_SAMPLES 100 /* Under this, a share can be off by ten points. */

void pt_reply_warn(struct pt_reply *reply, const char *code, const char *format, ...)
{
	PT_SCOPED(pt_buf) printable = { 0 };
	va_list args;

	if (reply->n_warnings == PT_MAX_WARNINGS)
		return;

	struct pt_warning *warning = &reply->warnings[reply->n_warnings++];
	va_start(args, format);
	vsnprintf(warning->message, sizeof(warning->message), format, args);
	va_end(args);
	pt_text_add_printable(&printable, warning->message);
	reply->body.error = reply->body.error ?: printable.error;

	/* Cut between characters. */
	size_t size = pt_min(printable.size, sizeof(warning->message) - 1);
	while (size && (printable.data[size] & 0xc0) == 0x80)
		size--;
	snprintf(warning->message, size + 1, "%s", pt_buf_text(&printable));
	warning->code = code;
}

static void warn_of_gap(struct pt_export *export)
{
	char samples[48] = "";

	if (export->gap_samples != UINT64_MAX)
		snprintf(samples, sizeof(samples), ", with %" PRIu64 " samples",
			 export->gap_samples);
	if (pt_streq(export->gap, "restart"))
		pt_reply_warn(export->reply, "gap", "gap: perftapd restarted");
	else
		pt_reply_warn(export->reply, "gap", "gap: windows %s before they were read%s",
			      export->gap, samples);
}

static void warn_of_emptiness(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	const struct pt_query *query = export->query;

	if (result->range.first == result->range.end) {
		struct pt_range all = { export->selection->track->first_window,
					export->history->open_window };
		PT_SCOPED(pt_buf) kept = { 0 };

		pt_instant_print(pt_range_from_ms(export->history, all), &kept);
		pt_buf_add_text(&kept, " to ");
		pt_instant_print(export->history->end_ms, &kept);
		pt_reply_warn(export->reply, "empty_range",
			      "no sealed window lies in that range; history runs from %s",
			      pt_buf_text(&kept));
		export->out->error = export->out->error ?: kept.error;
	} else if (pt_format_is_for_compilers(query->format)) {
		return; /* They have a measure of their own. */
	} else if (pt_query_has_filters(query) && result->unfiltered.samples && !result->samples &&
		   !result->count) {
		pt_reply_warn(export->reply, "no_match",
			      "the filters match none of the %" PRIu64
			      " samples; group by the same keys "
			      "to see their values",
			      result->unfiltered.samples);
	} else if (query->route == PT_ROUTE_PROFILE && result->samples < THIN_SAMPLES &&
		   result->count < THIN_SAMPLES && query->view != PT_VIEW_TOTALS) {
		pt_reply_warn(export->reply, "thin",
			      "only %" PRIu64
			      " samples, so shares are rough; take a longer range or a "
			      "higher rate",
			      result->samples);
	}
}

static void warn_of_shedding(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	const struct pt_query *query = export->query;
	bool of_branches = pt_view_is_of_branches(query->view);
	bool needs_stacks = query->view != PT_VIEW_TOTALS || export->selection->by_object ||
			    query->filters[PT_FIELD_OBJECT].count ||
			    query->filters[PT_FIELD_MATCH].count;

	if (of_branches && result->other.evicted)
		pt_reply_warn(export->reply, "shed",
			      "history has dropped the addresses of %" PRIu64
			      " rare branches to fit its "
			      "memory",
			      result->other.evicted);
	else if (!of_branches && needs_stacks && result->shed_samples)
		pt_reply_warn(export->reply, "shed",
			      "history has dropped the callers or the leaf of %" PRIu64
			      " rare samples to "
			      "fit its memory",
			      result->shed_samples);
	else if (!of_branches && query->expand_inline && result->level >= PT_SHED_FUNCTIONS)
		pt_reply_warn(export->reply, "shed",
			      "history has dropped the lines of older samples to fit its memory");
	if (export->selection->met_unknown && result->level)
		pt_reply_warn(
			export->reply, "shed",
			"history has merged some threads and processes to fit its memory, and "
			"the filters miss those; filter by unit or cgroup");
}

void pt_export_warn(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	const struct pt_history *history = export->history;
	uint64_t sideband =
		pt_range_tally(export->selection->track, result->range, PT_NO_EVENT).lost;
	bool json =
		export->query->format == PT_FORMAT_JSON || export->query->format == PT_FORMAT_TREE;

	if (export->gap)
		warn_of_gap(export);
	if (*history->report.warning)
		pt_reply_warn(export->reply, "source", "%s", history->report.warning);
	warn_of_emptiness(export);
	if (export->lost && !json) /* JSON has a member for it. */
		pt_reply_warn(export->reply, "lost", "%" PRIu64 " records were lost in this range",
			      export->lost);
	if (sideband && history->report.live)
		pt_reply_warn(export->reply, "lost",
			      "%" PRIu64
			      " records of threads and mappings were lost, so some frames "
			      "may be unknown; raise ring-size",
			      sideband);
	warn_of_shedding(export);
	if (result->nameless) {
		const struct pt_object *object =
			history->dict.objects.items[result->nameless].object;

		pt_reply_warn(export->reply, "no_names",
			      "%s has %" PRIu64 " samples and no names: %s", object->path,
			      result->nameless_samples, object->problem);
	}
	if (result->lines_failed)
		pt_reply_warn(export->reply, "no_lines",
			      "the debug information of some objects could not be read");
}
