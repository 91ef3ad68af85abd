#include "source/framer.h"

#include <zstd.h>

/* The compressed records form one stream, and a record inside may span several of them. */
struct pt_inflater {
	ZSTD_DStream *stream;
	ZSTD_inBuffer packed;
	struct pt_span output;
	uint8_t packed_bytes[PT_RECORD_MAX_BYTES];
	_Alignas(8) uint8_t output_bytes[4 * PT_RECORD_MAX_BYTES];
};

/* The first field of a record's body, or 0 if it is too short for one. */
static uint64_t first_field(const struct perf_event_header *record, size_t size)
{
	const void *body = record + 1;

	if (record->size < sizeof(*record) + size)
		return 0;
	return size == sizeof(uint32_t) ? *(const uint32_t *)body : *(const uint64_t *)body;
}

static int cut(struct pt_framer *framer, struct pt_span *span, const struct perf_event_header **ret)
{
	const size_t skipped = pt_min(span->skip, span->end - span->pos);
	struct perf_event_header header;

	if (skipped) {
		span->pos += skipped;
		span->skip -= skipped;
	}
	if ((size_t)(span->end - span->pos) < sizeof(header))
		return 0;
	memcpy(&header, span->pos, sizeof(header));
	if (header.size < sizeof(header))
		return -EBADMSG;
	if (header.size > span->end - span->pos)
		return 0;

	const void *record = span->pos;
	*ret = (uintptr_t)record % 8 ? memcpy(framer->aligned, record, header.size) : record;
	span->pos += header.size;
	if (header.type == PT_RECORD_TRACING_DATA)
		span->skip = first_field(*ret, sizeof(uint32_t));
	else if (header.type == PT_RECORD_AUXTRACE)
		span->skip = first_field(*ret, sizeof(uint64_t));
	return 1;
}

static int start_inflating(struct pt_framer *framer, const struct perf_event_header *record)
{
	const uint8_t *packed = (const void *)(record + 1);
	uint64_t size = record->size - sizeof(*record);

	if (record->type == PT_RECORD_COMPRESSED2) {
		uint64_t unpadded = first_field(record, sizeof(unpadded));

		if (size < sizeof(unpadded) || unpadded > size - sizeof(unpadded))
			return -EBADMSG;
		packed += sizeof(unpadded);
		size = unpadded;
	}

	struct pt_inflater *inflater = framer->inflater ?: calloc(1, sizeof(*inflater));
	framer->inflater = inflater;
	if (inflater && !inflater->stream)
		inflater->stream = ZSTD_createDStream();
	if (!inflater || !inflater->stream)
		return -ENOMEM;

	/* A copy, because the input may move before all of it is inflated. */
	inflater->packed = (ZSTD_inBuffer){ memcpy(inflater->packed_bytes, packed, size), size };
	framer->inflating = true;
	return 0;
}

static int inflate_more(struct pt_framer *framer)
{
	struct pt_inflater *inflater = framer->inflater;
	struct pt_span *output = &inflater->output;
	const size_t kept = output->end - output->pos;
	ZSTD_outBuffer out = { inflater->output_bytes, sizeof(inflater->output_bytes), kept };

	if (kept)
		memmove(inflater->output_bytes, output->pos, kept);
	size_t result = ZSTD_decompressStream(inflater->stream, &out, &inflater->packed);
	if (ZSTD_isError(result))
		return -EBADMSG;

	output->pos = inflater->output_bytes;
	output->end = inflater->output_bytes + out.pos;
	framer->inflating = out.pos > kept || inflater->packed.pos < inflater->packed.size;
	return 0;
}

int pt_framer_next_slowly(struct pt_framer *framer, const struct perf_event_header **ret)
{
	for (;;) {
		int r;

		if (framer->inflating) {
			r = cut(framer, &framer->inflater->output, ret);
			if (r != 0)
				return r;
			r = inflate_more(framer);
		} else {
			r = cut(framer, &framer->input, ret);
			if (r <= 0 || ((*ret)->type != PT_RECORD_COMPRESSED &&
				       (*ret)->type != PT_RECORD_COMPRESSED2))
				return r;
			r = start_inflating(framer, *ret);
		}
		if (r < 0)
			return r;
	}
}

static bool span_is_midway(const struct pt_span *span)
{
	return span->pos != span->end || span->skip;
}

bool pt_framer_is_midway(const struct pt_framer *framer)
{
	return span_is_midway(&framer->input) ||
	       (framer->inflater && span_is_midway(&framer->inflater->output));
}

void pt_framer_clear(struct pt_framer *framer)
{
	if (framer->inflater)
		ZSTD_freeDStream(framer->inflater->stream);
	free(PT_MOVE(framer->inflater));
	framer->input = (struct pt_span){ 0 };
	framer->inflating = false;
}
