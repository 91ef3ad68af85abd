/* format=folded: the `by` fields and the frames joined by semicolons, a space, and the count. */
#include <inttypes.h>

#include "base/text.h"
#include "export/spell.h"

static void add_name(struct pt_buf *out, const char *name)
{
	size_t start = out->size;

	pt_text_add_printable(out, *name ? name : "[unnamed]");
	for (size_t i = start; i < out->size; i++) {
		if (out->data[i] == ';')
			out->data[i] = ':';
	}
}

static void add_group(const struct pt_export *export, uint32_t group)
{
	for (size_t i = 0; i < export->query->n_by; i++) {
		enum pt_field field = export->query->by[i];
		uint32_t value = pt_group_at(export->selection, group)->key.values[field];

		if (!value)
			add_name(export->out, "[none]");
		else if (field == PT_FIELD_PID || field == PT_FIELD_TID)
			pt_buf_add_decimal(export->out, value - 1);
		else
			add_name(export->out, pt_group_text(export->selection, group, field));
		pt_buf_add_char(export->out, ';');
	}
}

static int add_frame(struct pt_export *export, uint32_t symbol)
{
	struct pt_spelling *known =
		pt_table_put(&export->spellings, &(struct pt_spelling_key){ .id = symbol });

	if (known && !known->size) {
		PT_SCOPED(pt_buf) text = { 0 };

		pt_spell_frame_text(export, symbol, &text);
		known->start = export->spelled.size;
		add_name(&export->spelled, pt_buf_text(&text));
		known->size = export->spelled.size - known->start;
		if (text.error)
			return -ENOMEM;
	}
	if (!known || export->spelled.error)
		return -ENOMEM;
	pt_buf_add(export->out, export->spelled.data + known->start, known->size);
	return 0;
}

static void add_count(const struct pt_export *export, uint64_t samples, uint64_t weight)
{
	pt_buf_add_decimal(export->out, export->query->fold_weight ? weight : samples);
	pt_buf_add_char(export->out, '\n');
}

/* As stacks that count nothing, so that no reader's totals change. */
static void add_missed(const struct pt_export *export)
{
	if (export->gap) {
		pt_buf_printf(export->out, "[gap: %s", export->gap);
		if (export->gap_samples != UINT64_MAX)
			pt_buf_printf(export->out, ", %" PRIu64 " samples", export->gap_samples);
		pt_buf_add_text(export->out, "] 0\n");
	}
	if (export->lost)
		pt_buf_printf(export->out, "[lost: %" PRIu64 " records] 0\n", export->lost);
}

int pt_export_folded(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	uint32_t symbols[PT_PATH_MAX_DEPTH];

	export->reply->content_type = "text/plain; charset=utf-8";
	pt_for_each(row, &result->rows) {
		if (export->out->error)
			break;
		add_group(export, row->key.group);
		for (size_t i = pt_result_path(result, row->key.id, symbols); i-- > 0;) {
			if (add_frame(export, symbols[i]) < 0)
				return -ENOMEM;
			pt_buf_add_char(export->out, i ? ';' : ' ');
		}
		add_count(export, row->samples, row->weight);
	}
	if (result->other.samples) {
		pt_buf_add_text(export->out, "[other] ");
		add_count(export, result->other.samples, result->other.weight);
	}
	if (pt_export_has_missed(export))
		add_missed(export);
	return 0;
}
