/* format=pprof. Protocol buffers merge when they are joined, so the profile is written as many
 * small ones, each with one element, straight into the compressor. */
#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/pprof.pb-c.h"
#include "export/spell.h"

#define GZIP_WINDOW_BITS (15 + 16)
#define CHUNK_BYTES (64 * PT_KIB)

struct writer {
	struct pt_export *export;
	z_stream zlib;
	struct pt_buf plain;
	struct pt_pool strings; /* A string's index is its ID less one. */
	uint32_t *locations;	/* By symbol. Each location has a function with its ID. */
	uint32_t *mappings;	/* By object. */
	uint32_t n_locations, n_mappings;
};

static void writer_clear(struct writer *writer)
{
	deflateEnd(&writer->zlib);
	pt_buf_clear(&writer->plain);
	pt_pool_clear(&writer->strings);
	free(writer->locations);
	free(writer->mappings);
}

static void compress_plain(struct writer *writer, int flush)
{
	struct pt_buf *out = writer->export->out;
	Bytef chunk[4096];

	writer->zlib.next_in = (Bytef *)writer->plain.data;
	writer->zlib.avail_in = writer->plain.size;
	do {
		writer->zlib.next_out = chunk;
		writer->zlib.avail_out = sizeof(chunk);
		deflate(&writer->zlib, flush);
		pt_buf_add(out, chunk, sizeof(chunk) - writer->zlib.avail_out);
	} while (!writer->zlib.avail_out);
	pt_buf_truncate(&writer->plain, 0);
	out->error = out->error ?: writer->plain.error;
}

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
	uint8_t *bytes = pt_buf_extend(&writer->plain, pprof__profile__get_packed_size(part));

	if (bytes)
		pprof__profile__pack(part, bytes);
	if (writer->plain.size >= CHUNK_BYTES)
		compress_plain(writer, Z_NO_FLUSH);
}

#define write_one(writer, field, element)                      \
	do {                                                   \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;   \
		__typeof__(*part_.field) element_ = (element); \
		part_.n_##field = 1;                           \
		part_.field = &element_;                       \
		write_part(writer, &part_);                    \
	} while (0)

static int64_t string(struct writer *writer, const char *text)
{
	PT_SCOPED(pt_buf) valid = { 0 };
	size_t known = writer->strings.entries.count;
	uint32_t id;

	pt_text_add_printable(&valid, text ?: "");
	if (valid.error || pt_pool_add_text(&writer->strings, pt_buf_text(&valid), &id) < 0) {
		writer->plain.error = -ENOMEM;
		return 0;
	}
	if (id > known)
		write_one(writer, strings, (char *)pt_buf_text(&valid));
	return id - 1;
}

static uint32_t mapping(struct writer *writer, uint32_t object_id)
{
	const struct pt_export *export = writer->export;
	uint32_t shown = export->selection->objects[object_id].shown;
	const struct pt_object *object = export->history->dict.objects.items[shown].object;
	Pprof__Mapping message = PPROF__MAPPING__INIT;
	PT_SCOPED(pt_buf) build_id = { 0 };

	if (writer->mappings[shown])
		return writer->mappings[shown];
	if (object->kind != PT_OBJECT_KERNEL)
		pt_object_print_build_id(object, &build_id);
	message.id = writer->mappings[shown] = ++writer->n_mappings;
	message.filename = string(writer, object->path);
	message.build_id = string(writer, build_id.data);
	writer->plain.error = writer->plain.error ?: build_id.error;
	message.has_functions = true;
	message.has_filenames = message.has_line_numbers = message.has_inline_frames =
		export->query->expand_inline;
	write_one(writer, mappings, &message);
	return message.id;
}

/* `symbol` may be NULL. */
static uint32_t write_location(struct writer *writer, const char *name,
			       const struct pt_symbol *symbol)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT, *lines[] = { &line };

	function.id = location.id = line.function_id = ++writer->n_locations;
	function.name = string(writer, name);
	if (symbol) {
		function.filename =
			string(writer, pt_symbols_text(&writer->export->history->symbols,
						       symbol->key.file));
		location.mapping_id = mapping(writer, symbol->object);
		line.line = symbol->key.line;
	}
	location.n_lines = 1;
	location.lines = lines;
	write_one(writer, functions, &function);
	write_one(writer, locations, &location);
	return location.id;
}

static uint32_t location(struct writer *writer, uint32_t id)
{
	const struct pt_symbols *symbols = &writer->export->history->symbols;
	const struct pt_symbol *symbol = id ? pt_symbol_at(symbols, id) : NULL;

	if (!writer->locations[id])
		writer->locations[id] = write_location(
			writer, symbol ? pt_symbols_text(symbols, symbol->key.name) : "[truncated]",
			symbol);
	return writer->locations[id];
}

static size_t fill_labels(struct writer *writer, uint32_t group, Pprof__Label *labels)
{
	const struct pt_export *export = writer->export;
	size_t count = 0;

	for (size_t i = 0; group && i < export->query->n_by; i++) {
		enum pt_field field = export->query->by[i];
		uint32_t value = pt_group_at(export->selection, group)->key.values[field];
		PT_SCOPED(pt_buf) number = { 0 };

		if (!value)
			continue;
		if (field == PT_FIELD_PID || field == PT_FIELD_TID)
			pt_buf_add_decimal(&number, value - 1);
		writer->plain.error = writer->plain.error ?: number.error;
		labels[count] = (Pprof__Label)PPROF__LABEL__INIT;
		labels[count].key = string(writer, pt_field_names[field]);
		labels[count++].text =
			string(writer, field <= PT_FIELD_TID
					       ? number.data
					       : pt_group_text(export->selection, group, field));
	}
	return count;
}

static void write_sample(struct writer *writer, const struct pt_row *row, uint64_t *ids,
			 size_t depth)
{
	Pprof__Label labels[PT_FIELDS], *pointers[PT_FIELDS];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	int64_t values[] = { (int64_t)row->samples, (int64_t)row->weight };

	sample.n_location_ids = depth;
	sample.location_ids = ids;
	sample.n_values = PT_COUNT(values);
	sample.values = values;
	sample.n_labels = fill_labels(writer, row->key.group, labels);
	sample.labels = pointers;
	for (size_t i = 0; i < sample.n_labels; i++)
		pointers[i] = &labels[i];
	write_one(writer, samples, &sample);
}

static void write_head(struct writer *writer)
{
	const struct pt_export *export = writer->export;
	const struct pt_tally *total = pt_history_total(export->history, export->selection->event);
	Pprof__Unit samples = PPROF__UNIT__INIT, weight = PPROF__UNIT__INIT;
	Pprof__Unit *types[] = { &samples, &weight };
	Pprof__Profile head = PPROF__PROFILE__INIT;
	bool timer = export->event->timer;

	string(writer, "");
	samples.type = string(writer, "samples");
	samples.unit = string(writer, "count");
	weight.type = string(writer, timer ? "cpu" : export->event->name);
	weight.unit = string(writer, timer ? "nanoseconds" : "count");
	head.n_sample_types = PT_COUNT(types);
	head.sample_types = types;
	head.time_nanos = (int64_t)(export->from_ms * PT_NS_PER_MS);
	if (pt_export_is_timed(export))
		head.duration_nanos = (int64_t)((export->to_ms - export->from_ms) * PT_NS_PER_MS);
	head.period_type = &weight;
	if (export->result->unfiltered.samples)
		total = &export->result->unfiltered;
	head.period = (int64_t)pt_max(
		total->samples ? total->weight / total->samples : export->event->layout.period, 1);
	write_part(writer, &head);
}

int pt_export_pprof(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	PT_SCOPED(writer) writer = {
		.export = export,
		.locations = calloc(export->history->symbols.all.count + 1, sizeof(uint32_t)),
		.mappings = calloc(export->history->dict.objects.count, sizeof(uint32_t)),
	};
	uint32_t symbols[PT_PATH_MAX_DEPTH];
	uint64_t ids[PT_PATH_MAX_DEPTH];

	if (!writer.locations || !writer.mappings ||
	    deflateInit2(&writer.zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	export->reply->content_type = "application/octet-stream";
	write_head(&writer);
	pt_for_each(row, &result->rows) {
		size_t depth = pt_result_path(result, row->key.id, symbols);

		if (export->out->error)
			break;
		for (size_t i = 0; i < depth; i++)
			ids[i] = location(&writer, symbols[i]);
		write_sample(&writer, row, ids, depth);
	}
	if (result->other.samples) {
		struct pt_row other = { .samples = result->other.samples,
					.weight = result->other.weight };

		ids[0] = write_location(&writer, "[other]", NULL);
		write_sample(&writer, &other, ids, 1);
	}
	compress_plain(&writer, Z_FINISH);
	return 0;
}
