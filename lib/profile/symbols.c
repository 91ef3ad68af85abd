#include "profile/symbols.h"

uint64_t pt_object_owner(const struct pt_object *object)
{
	if (object->kind != PT_OBJECT_FILE && object->kind != PT_OBJECT_VDSO)
		return object->kind + 1;
	return object->loaded ? object->identity : (uint64_t)object->id << 8;
}

static void add_place(const struct pt_object *object, uint64_t offset, struct pt_buf *out)
{
	pt_buf_add_text(out, pt_base_name(object->path));
	if (offset != PT_NO_OFFSET) {
		pt_buf_add_text(out, "+0x");
		pt_buf_add_hex(out, offset);
	}
}

bool pt_function_name(struct pt_object *object, uint64_t offset, struct pt_buf *out)
{
	uint64_t start;

	if (!object->loaded || offset == PT_NO_OFFSET)
		return false;
	if (pt_object_function_name(object, offset, out))
		return true;
	if (!pt_object_function_start(object, offset, &start))
		return false;
	add_place(object, start, out);
	return true;
}

static uint32_t intern(struct pt_symbols *symbols, struct pt_symbol_key key, uint32_t object)
{
	struct pt_symbol *symbol = pt_table_put(&symbols->all, &key);

	if (!symbol)
		return 0;
	if (!symbol->object)
		symbol->object = object;
	return symbol - symbols->all.items + 1;
}

static uint32_t add_symbol(struct pt_symbols *symbols, const struct pt_object *object,
			   enum pt_level level, const struct pt_source_line *line)
{
	struct pt_symbol_key key = { .level = level };
	uint32_t function = 0, id = 0;

	if (pt_pool_add_text(&symbols->names, line->function, &key.name) < 0)
		return 0;

	/* The function, and then the line if there is one. */
	for (int pass = 0; pass < (line->file ? 2 : 1); pass++) {
		if (pass) {
			key.line = line->line;
			if (pt_pool_add_text(&symbols->names, line->file, &key.file) < 0)
				return 0;
		}
		key.owner = 0;
		uint32_t label = intern(symbols, key, object->id);
		key.owner = pt_object_owner(object);
		id = label ? intern(symbols, key, object->id) : 0;
		if (!id)
			return 0;
		if (!pass)
			function = id;
		pt_symbol_at(symbols, id)->function = function;
		pt_symbol_at(symbols, id)->label = label;
	}
	return id;
}

uint32_t pt_symbols_look_up(struct pt_symbols *symbols, struct pt_dictionary *dict, uint32_t id)
{
	struct pt_location *location = pt_location_at(dict, id);
	pt_frame frame = location->key.frame;
	struct pt_object *object = pt_dictionary_object(dict, frame);
	bool final = object->loaded;
	PT_SCOPED(pt_buf) name = { 0 };

	if (location->key.jit_name)
		pt_buf_add_text(&name, pt_dictionary_text(dict, location->key.jit_name));
	else if (!pt_function_name(object, pt_frame_offset(frame), &name))
		add_place(object, pt_frame_offset(frame), &name);
	if (name.error)
		return 0;

	struct pt_source_line line = { .function = pt_buf_text(&name) };
	uint32_t symbol = add_symbol(symbols, object, pt_frame_level(frame), &line);
	if (final)
		location->symbol = symbol;
	return symbol;
}

struct wanted {
	pt_frame frame;
	uint32_t location;
};

struct expanding {
	struct pt_symbols *symbols;
	struct pt_dictionary *dict;
	const struct wanted *wanted; /* Those of one object. */
};

static int add_expansion(void *context, size_t index, const struct pt_source_line *lines,
			 size_t count)
{
	struct expanding *job = context;
	struct pt_symbols *symbols = job->symbols;
	const struct wanted *wanted = &job->wanted[index];
	const struct pt_object *object = pt_dictionary_object(job->dict, wanted->frame);
	uint32_t first = symbols->expanded.count;
	uint32_t outer = pt_symbols_of(symbols, job->dict, wanted->location);

	if (!outer)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct pt_source_line line = lines[i];

		/* The outermost keeps its symbol, so that it is one row with or without lines. */
		if (i + 1 == count)
			line.function =
				pt_symbols_text(symbols, pt_symbol_at(symbols, outer)->key.name);
		else if (!line.function)
			line.function = "[inlined]";

		uint32_t id = add_symbol(symbols, object, pt_frame_level(wanted->frame), &line);
		if (!id || pt_vec_push(&symbols->expanded, id) < 0)
			return -ENOMEM;
	}

	struct pt_expansion *expansion = pt_table_put(&symbols->expansions, &wanted->location);
	if (!expansion)
		return -ENOMEM;
	expansion->first = first;
	expansion->count = count;
	return 0;
}

static int expand_object(struct expanding *job, size_t count)
{
	PT_AUTO_FREE uint64_t *offsets = calloc(count, sizeof(*offsets));
	if (!offsets)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		offsets[i] = pt_frame_offset(job->wanted[i].frame);

	int rc = pt_object_lines(pt_dictionary_object(job->dict, job->wanted->frame), offsets,
				 count, add_expansion, job);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		if (!pt_table_put(&job->symbols->expansions, &job->wanted[i].location))
			rc = -ENOMEM;
	}
	return rc;
}

static int compare_wanted(const void *a, const void *b)
{
	return pt_compare(((const struct wanted *)a)->frame, ((const struct wanted *)b)->frame);
}

int pt_symbols_expand(struct pt_symbols *symbols, struct pt_dictionary *dict,
		      const pt_id_set *locations)
{
	PT_AUTO_FREE struct wanted *wanted = calloc(locations->count + 1, sizeof(*wanted));
	size_t count = 0;
	int failure = 0;

	if (!wanted)
		return -ENOMEM;
	pt_for_each(id, locations) {
		const struct pt_location_key *key = &pt_location_at(dict, id->key)->key;
		const struct pt_object *object = pt_dictionary_object(dict, key->frame);

		if (!key->coarse && object->kind == PT_OBJECT_FILE && object->loaded &&
		    !object->problem && !pt_table_get(&symbols->expansions, &id->key))
			wanted[count++] = (struct wanted){ key->frame, id->key };
	}
	qsort(wanted, count, sizeof(*wanted), compare_wanted);

	for (size_t first = 0, end = 0; first < count; first = end) {
		struct expanding job = { symbols, dict, &wanted[first] };

		while (end < count &&
		       pt_frame_object(wanted[end].frame) == pt_frame_object(wanted[first].frame))
			end++;
		int rc = expand_object(&job, end - first);
		if (rc == -ENOMEM)
			return rc;
		if (rc < 0) /* One object's trouble costs the others nothing. */
			failure = rc;
	}
	return failure;
}

size_t pt_symbols_bytes(const struct pt_symbols *symbols)
{
	return pt_pool_bytes(&symbols->names) + pt_table_bytes(&symbols->all) +
	       pt_table_bytes(&symbols->expansions) + pt_vec_bytes(&symbols->expanded);
}

void pt_symbols_clear(struct pt_symbols *symbols)
{
	pt_pool_clear(&symbols->names);
	pt_table_clear(&symbols->all);
	pt_table_clear(&symbols->expansions);
	pt_vec_clear(&symbols->expanded);
}
