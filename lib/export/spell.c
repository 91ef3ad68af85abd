#include "export/spell.h"

#include "export/json.h"
#include "perf/names.h"

enum kind {
	FRAME,	  /* Of a symbol. */
	NAME,	  /* Among the symbols' texts. */
	TEXT,	  /* Among the dictionary's. */
	PATH,	  /* Of an object, */
	BUILD_ID, /* and so on. */
};

void pt_spell_frame_text(const struct pt_export *export, uint32_t symbol, struct pt_buf *out)
{
	static const char *const suffixes[PT_LEVELS] = { "", "_[k]", "_[h]", "_[g]" };
	const struct pt_symbols *symbols = &export->history->symbols;

	if (!symbol) {
		pt_buf_add_text(out, "[truncated]");
		return;
	}
	pt_buf_add_text(out, pt_symbols_text(symbols, pt_symbol_at(symbols, symbol)->key.name));
	pt_buf_add_text(out, suffixes[pt_symbol_at(symbols, symbol)->key.level]);
}

static const char *text_of(const struct pt_export *export, enum kind kind, uint32_t id,
			   struct pt_buf *scratch)
{
	const struct pt_history *history = export->history;

	switch (kind) {
	case FRAME:
		pt_spell_frame_text(export, id, scratch);
		return pt_buf_text(scratch);
	case NAME:
		return pt_symbols_text(&history->symbols, id);
	case TEXT:
		return pt_dictionary_text(&history->dict, id);
	case PATH:
		return id ? history->dict.objects.items[id].object->path : NULL;
	default:
		if (id)
			pt_object_print_build_id(history->dict.objects.items[id].object, scratch);
		return scratch->data;
	}
}

/* Escaping costs far more than copying, and the same names come again and again. */
static void spell(struct pt_export *export, const char *name, enum kind kind, uint32_t id)
{
	struct pt_spelling *known =
		pt_table_put(&export->spellings, &((struct pt_spelling_key){ kind, id }));
	struct pt_buf *spelled = &export->spelled;

	if (known && !known->size) {
		PT_SCOPED(pt_buf) scratch = { 0 };

		pt_buf_add_char(spelled, '[');
		known->start = spelled->size;
		pt_json_text(spelled, NULL, text_of(export, kind, id, &scratch));
		known->size = spelled->size - known->start;
		spelled->error = spelled->error ?: scratch.error;
	}
	if (!known || spelled->error) {
		export->out->error = -ENOMEM;
		return;
	}
	pt_json_key(export->out, name);
	pt_buf_add(export->out, spelled->data + known->start, known->size);
}

void pt_spell_frame(struct pt_export *export, uint32_t symbol)
{
	spell(export, NULL, FRAME, symbol);
}

/* An object that stands for all with its owner. The kernel and its modules have no one build ID. */
static void spell_owner(struct pt_export *export, const char *path_name, const char *id_name,
			uint32_t id)
{
	id = id ? export->selection->objects[id].shown : 0;
	spell(export, path_name, PATH, id);
	if (id && export->history->dict.objects.items[id].object->kind == PT_OBJECT_KERNEL)
		id = 0;
	spell(export, id_name, BUILD_ID, id);
}

void pt_spell_group(struct pt_export *export, uint32_t group)
{
	const struct pt_query *query = export->query;

	for (size_t i = 0; i < query->n_by; i++) {
		enum pt_field field = query->by[i];
		const char *name = pt_field_names[field];
		uint32_t value =
			group ? pt_group_at(export->selection, group)->key.values[field] : 0;

		if (field == PT_FIELD_PID || field == PT_FIELD_TID)
			pt_json_count(export->out, name, value, value - 1);
		else if (field != PT_FIELD_OBJECT)
			spell(export, name, TEXT, value);
		else if (query->view != PT_VIEW_FUNCTIONS) /* Its rows have one of their own. */
			spell_owner(export, name, "build_id", value);
	}
}

static const struct pt_symbol *symbol_or_none(const struct pt_export *export, uint32_t id)
{
	static const struct pt_symbol none;

	return id ? pt_symbol_at(&export->history->symbols, id) : &none;
}

static void spell_line(struct pt_export *export, const char *file_name, const char *line_name,
		       uint32_t symbol)
{
	const struct pt_symbol_key *key = &symbol_or_none(export, symbol)->key;

	spell(export, file_name, NAME, key->file);
	pt_json_count(export->out, line_name, key->line, key->line);
}

static void spell_stack(struct pt_export *export, uint32_t path)
{
	uint32_t symbols[PT_PATH_MAX_DEPTH];
	size_t depth = pt_result_path(export->result, path, symbols);

	pt_json_literal(export->out, "stack", "[");
	for (size_t i = depth; i-- > 0;)
		pt_spell_frame(export, symbols[i]);
	pt_buf_add_char(export->out, ']');

	for (int part = 0; export->query->expand_inline && part < 2; part++) {
		pt_json_literal(export->out, part ? "lines" : "files", "[");
		for (size_t i = depth; i-- > 0;) {
			const struct pt_symbol_key *key = &symbol_or_none(export, symbols[i])->key;

			if (part)
				pt_json_count(export->out, NULL, key->line, key->line);
			else
				spell(export, NULL, NAME, key->file);
		}
		pt_buf_add_char(export->out, ']');
	}
}

struct location_names {
	const char *object, *build_id, *offset, *address, *symbol, *symbol_offset, *file, *line;
};

#define LOCATION_NAMES(prefix)                                                                \
	{                                                                                     \
		prefix "object", prefix "build_id", prefix "offset", prefix "address",        \
			prefix "symbol", prefix "symbol_offset", prefix "file", prefix "line" \
	}

static void spell_location_members(struct pt_export *export, const struct location_names *names,
				   pt_frame frame)
{
	struct pt_object *object = frame ? pt_selection_namer(export->selection, frame) : NULL;
	uint64_t offset = pt_frame_offset(frame), address = 0, start = 0;
	bool placed = object && offset != PT_NO_OFFSET, loaded = placed && object->loaded;
	bool has_address = loaded && pt_object_address(object, offset, &address);
	bool has_start = loaded && pt_object_function_start(object, offset, &start);
	PT_SCOPED(pt_buf) symbol = { 0 };

	spell(export, names->object, PATH, pt_frame_object(frame));
	spell(export, names->build_id, BUILD_ID, pt_frame_object(frame));
	pt_json_hex(export->out, names->offset, placed, offset);
	pt_json_hex(export->out, names->address, has_address, address);

	uint32_t name = 0;
	if (loaded && pt_function_name(object, offset, &symbol) &&
	    (symbol.error ||
	     pt_pool_add_text(&export->history->symbols.names, symbol.data, &name) < 0))
		export->out->error = -ENOMEM;
	spell(export, names->symbol, NAME, name);
	pt_json_hex(export->out, names->symbol_offset, has_start, offset - start);
	if (export->query->expand_inline)
		spell_line(export, names->file, names->line, pt_result_line(export->result, frame));
}

static void spell_ends(struct pt_export *export, const struct pt_row *row, bool flat)
{
	static const struct location_names nested = LOCATION_NAMES("");
	static const struct {
		const char *name;
		struct location_names flat;
	} ends[] = {
		{ "from", LOCATION_NAMES("from_") },
		{ "to", LOCATION_NAMES("to_") },
		{ "start", LOCATION_NAMES("start_") },
		{ "end", LOCATION_NAMES("end_") },
	};

	for (int i = 0; i < 2; i++) {
		size_t end = i + (export->query->view == PT_VIEW_BLOCKS ? 2 : 0);

		if (!flat)
			pt_json_literal(export->out, ends[end].name, "{");
		spell_location_members(export, flat ? &ends[end].flat : &nested,
				       i ? row->key.to : row->key.from);
		if (!flat)
			pt_buf_add_char(export->out, '}');
	}
}

static void spell_branch(struct pt_export *export, const struct pt_row *row, bool flat)
{
	const struct pt_tally *total = pt_history_total(export->history, export->selection->event);
	bool is_row = row->key.group, is_edge = export->query->view == PT_VIEW_BRANCHES;
	struct pt_buf *out = export->out;

	spell_ends(export, row, flat);
	pt_json_number(out, "count", row->count);
	if (is_edge)
		pt_json_count(out, "mispredicted", is_row && total->has_prediction,
			      row->mispredicted);
	pt_json_count(out, "cycles", is_row && total->has_cycles, row->cycles);
	if (!is_edge)
		return;

	/* Without a type, only a run that passes through a branch shows that it is conditional. */
	const char *type = row->type ? pt_branch_type_name(row->type) : NULL;
	bool conditional = row->type == PERF_BR_COND || row->type == PERF_BR_COND_CALL ||
			   row->type == PERF_BR_COND_RET ||
			   (!row->type && row->taken < row->reached);
	pt_json_text(out, "type", type);
	pt_json_share(out, "taken_share", conditional, row->taken, row->reached);
}

static void spell_call(struct pt_export *export, const struct pt_row *row)
{
	const struct pt_symbol *caller = symbol_or_none(export, row->key.id);
	const struct pt_symbol *callee = symbol_or_none(export, row->key.to);

	spell(export, "caller", NAME, caller->key.name);
	spell(export, "callee", NAME, callee->key.name);
	spell_owner(export, "caller_object", "caller_build_id", caller->object);
	spell_owner(export, "callee_object", "callee_build_id", callee->object);
	pt_json_number(export->out, "count", row->count);
}

void pt_spell_row(struct pt_export *export, const struct pt_row *row, bool flat)
{
	enum pt_view view = export->query->view;

	pt_spell_group(export, row->key.group);
	if (view == PT_VIEW_CALLS)
		spell_call(export, row);
	else if (pt_view_is_of_branches(view))
		spell_branch(export, row, flat);
	if (pt_view_is_of_branches(view))
		return;

	if (view == PT_VIEW_STACKS)
		spell_stack(export, row->key.id);
	if (view == PT_VIEW_FUNCTIONS) {
		const struct pt_symbol *symbol = symbol_or_none(export, row->key.id);

		spell(export, "symbol", NAME, symbol->key.name);
		spell_owner(export, "object", "build_id", symbol->object);
		if (export->query->expand_inline)
			spell_line(export, "file", "line", row->line);
	}
	pt_json_number(export->out, "samples", row->samples);
	pt_json_number(export->out, "weight", row->weight);
	if (view == PT_VIEW_FUNCTIONS) {
		pt_json_count(export->out, "total_samples", row->key.group, row->total_samples);
		pt_json_count(export->out, "total_weight", row->key.group, row->total_weight);
	}
}
