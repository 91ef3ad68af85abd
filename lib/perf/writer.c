#include "perf/writer.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/pool.h"
#include "perf/encode.h"
#include "perf/file.h"

#define FLUSH_BYTES (256 * PT_KIB)
#define TEXT_ALIGN 64

/* Readers refuse an attr larger than their own, and nothing that they use lies beyond this. */
#define ATTR_BYTES PERF_ATTR_SIZE_VER5

struct pt_writer {
	int fd;
	bool pipe;
	struct pt_buf out; /* Not yet written. Its error is the writer's. */
	uint64_t written;
	struct pt_file_header header;
	struct pt_buf features[PT_FEATURES];
	PT_VEC(struct pt_layout) layouts;
	struct pt_pool paths;
	PT_VEC(struct pt_build_id) build_ids; /* The first seen for each of `paths`. */
};

static uint64_t id_of(uint32_t event)
{
	return (uint64_t)event + 1;
}

static int flush_beyond(struct pt_writer *writer, size_t bytes)
{
	struct pt_buf *out = &writer->out;

	if (!out->error && out->size > bytes) {
		out->error = pt_write_all(writer->fd, out->data, out->size);
		writer->written += out->size;
		pt_buf_truncate(out, 0);
	}
	return out->error;
}

static void put_text(struct pt_buf *out, const char *text)
{
	size_t size = pt_round_up(strlen(text) + 1, TEXT_ALIGN);

	pt_encode_u32(out, size);
	pt_encode_padded(out, text, strlen(text), size);
}

static void put_attr(struct pt_buf *out, struct perf_event_attr attr)
{
	attr.size = ATTR_BYTES;
	pt_buf_add(out, &attr, ATTR_BYTES);
}

static void put_section(struct pt_buf *out, uint64_t offset, uint64_t size)
{
	pt_encode_u64(out, offset);
	pt_encode_u64(out, size);
}

static void put_feature(struct pt_buf *out, const struct pt_buf *feature, size_t padded_size)
{
	pt_encode_padded(out, feature->data, feature->size, padded_size);
	out->error = out->error ?: feature->error;
}

static struct pt_buf *add_feature(struct pt_writer *writer, enum pt_feature feature)
{
	writer->header.features[0] |= UINT64_C(1) << feature;
	return &writer->features[feature];
}

static bool has_feature(const struct pt_writer *writer, enum pt_feature feature)
{
	return writer->header.features[0] >> feature & 1;
}

static void describe_machine(struct pt_writer *writer, int64_t wall_offset_ns)
{
	struct pt_buf *cpus = add_feature(writer, PT_FEATURE_CPU_COUNT);
	struct utsname machine = { 0 };

	uname(&machine);
	put_text(add_feature(writer, PT_FEATURE_HOST), machine.nodename);
	put_text(add_feature(writer, PT_FEATURE_RELEASE), machine.release);
	put_text(add_feature(writer, PT_FEATURE_ARCH), machine.machine);
	pt_encode_u32(cpus, sysconf(_SC_NPROCESSORS_CONF));
	pt_encode_u32(cpus, sysconf(_SC_NPROCESSORS_ONLN));
	if (wall_offset_ns) {
		struct pt_file_clock clock = { PT_CLOCK_VERSION, CLOCK_MONOTONIC, wall_offset_ns };

		pt_buf_add(add_feature(writer, PT_FEATURE_CLOCK), &clock, sizeof(clock));
	}
}

static void describe_events(struct pt_writer *writer, const struct pt_writer_options *options)
{
	struct pt_buf *names = add_feature(writer, PT_FEATURE_EVENT_NAMES);

	pt_encode_u32(names, options->n_events);
	pt_encode_u32(names, ATTR_BYTES);
	for (uint32_t i = 0; i < options->n_events; i++) {
		const struct pt_writer_event *event = &options->events[i];

		put_attr(names, event->attr);
		pt_encode_u32(names, 1);
		put_text(names, event->name);
		pt_encode_u64(names, id_of(i));
		if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
			add_feature(writer, PT_FEATURE_BRANCH_STACK);
	}
	if (options->branch_depth || options->emulated) {
		struct pt_buf *caps = add_feature(writer, PT_FEATURE_CPU_CAPS);
		char depth[16];

		snprintf(depth, sizeof(depth), "%u", options->branch_depth);
		pt_encode_u32(caps, 2);
		put_text(caps, PT_CAP_BRANCH_DEPTH);
		put_text(caps, depth);
		put_text(caps, PT_CAP_EMULATED);
		put_text(caps, options->emulated ? "1" : "0");
	}
}

static void start_pipe(struct pt_writer *writer, const struct pt_writer_options *options)
{
	struct pt_pipe_header header = { PT_FILE_MAGIC, sizeof(header) };
	struct pt_buf *out = &writer->out;

	pt_buf_add(out, &header, sizeof(header));
	for (uint32_t i = 0; i < options->n_events; i++) {
		size_t start = pt_record_begin(out, PT_RECORD_ATTR, 0);

		put_attr(out, options->events[i].attr);
		pt_encode_u64(out, id_of(i));
		pt_record_end(out, start);
	}
	for (unsigned i = 0; i < PT_FEATURES; i++) {
		if (!has_feature(writer, i))
			continue;

		size_t start = pt_record_begin(out, PT_RECORD_FEATURE, 0);
		pt_encode_u64(out, i);
		put_feature(out, &writer->features[i], pt_round_up(writer->features[i].size, 8));
		pt_record_end(out, start);
	}
}

/* The header, each event's ID, then the attrs. */
static void start_file(struct pt_writer *writer, const struct pt_writer_options *options)
{
	struct pt_file_header *header = &writer->header;
	struct pt_buf *out = &writer->out;

	header->magic = PT_FILE_MAGIC;
	header->size = sizeof(*header);
	header->attr_size = ATTR_BYTES + sizeof(struct pt_file_section);
	header->attrs.offset = sizeof(*header) + options->n_events * sizeof(uint64_t);
	header->attrs.size = options->n_events * header->attr_size;
	header->data.offset = header->attrs.offset + header->attrs.size;

	pt_buf_add(out, header, sizeof(*header));
	for (uint32_t i = 0; i < options->n_events; i++)
		pt_encode_u64(out, id_of(i));
	for (uint32_t i = 0; i < options->n_events; i++) {
		put_attr(out, options->events[i].attr);
		put_section(out, sizeof(*header) + i * sizeof(uint64_t), sizeof(uint64_t));
	}
}

int pt_writer_new(const struct pt_writer_options *options, struct pt_writer **ret,
		  struct pt_error *err)
{
	if (!options->n_events)
		return pt_fail(err, -EINVAL, "a recording needs an event");
	if (!options->pipe && lseek(options->fd, 0, SEEK_CUR) != 0)
		return pt_fail(err, -ESPIPE, "a recording in the file format needs an empty file");

	PT_AUTO(pt_writer) writer = calloc(1, sizeof(*writer));
	if (!writer || pt_vec_reserve(&writer->layouts, options->n_events) < 0)
		return pt_fail_memory(err);
	writer->fd = options->fd;
	writer->pipe = options->pipe;
	for (size_t i = 0; i < options->n_events; i++)
		pt_layout_init(&writer->layouts.items[writer->layouts.count++],
			       &options->events[i].attr);

	describe_machine(writer, options->wall_offset_ns);
	describe_events(writer, options);
	(writer->pipe ? start_pipe : start_file)(writer, options);

	int r = flush_beyond(writer, 0);
	if (r < 0)
		return pt_fail(err, r, "cannot write the recording: %s", strerror(-r));
	*ret = PT_MOVE(writer);
	return 0;
}

void pt_writer_free(struct pt_writer *writer)
{
	if (!writer)
		return;
	pt_buf_clear(&writer->out);
	for (unsigned i = 0; i < PT_FEATURES; i++)
		pt_buf_clear(&writer->features[i]);
	pt_vec_clear(&writer->layouts);
	pt_pool_clear(&writer->paths);
	pt_vec_clear(&writer->build_ids);
	free(writer);
}

int pt_writer_sample(struct pt_writer *writer, uint32_t event, const struct pt_sample *sample)
{
	struct pt_sample copy = *sample;

	copy.id = copy.stream_id = id_of(event);
	pt_sample_encode(&writer->layouts.items[event], &copy, &writer->out);
	return flush_beyond(writer, FLUSH_BYTES);
}

static void list_build_id(struct pt_writer *writer, const struct pt_sideband *sideband)
{
	const struct pt_mmap *map = &sideband->mmap;
	struct pt_buf *out = add_feature(writer, PT_FEATURE_BUILD_ID);
	struct pt_file_build_id entry = { .pid = -1, .size = map->build_id.size };
	uint16_t level = sideband->misc & PERF_RECORD_MISC_CPUMODE_MASK ?: PERF_RECORD_MISC_USER;
	size_t start = pt_record_begin(out, 0, level | PT_MISC_BUILD_ID_SIZE);
	size_t length = strlen(map->path);

	memcpy(entry.bytes, map->build_id.bytes, entry.size);
	pt_buf_add(out, &entry, sizeof(entry));
	pt_encode_padded(out, map->path, length, pt_round_up(length + 1, TEXT_ALIGN));
	pt_record_end(out, start);
}

/* Converters look for build IDs in a file's header, which can hold one for a path. Any other build
 * at that path keeps its ID in the record. */
static int move_build_id(struct pt_writer *writer, struct pt_sideband *sideband)
{
	struct pt_build_id *id = &sideband->mmap.build_id;
	uint32_t path;

	if (pt_vec_reserve(&writer->build_ids, 1) < 0 ||
	    pt_pool_add_text(&writer->paths, sideband->mmap.path, &path) < 0)
		return -ENOMEM;
	if (path > writer->build_ids.count) {
		writer->build_ids.items[writer->build_ids.count++] = *id;
		list_build_id(writer, sideband);
	}

	const struct pt_build_id *listed = &writer->build_ids.items[path - 1];
	if (listed->size == id->size && memcmp(listed->bytes, id->bytes, id->size) == 0)
		id->size = 0;
	return 0;
}

int pt_writer_sideband(struct pt_writer *writer, const struct pt_sideband *sideband)
{
	struct pt_sideband copy = *sideband;
	bool maps = copy.type == PERF_RECORD_MMAP || copy.type == PERF_RECORD_MMAP2;

	copy.id = id_of(0);
	if (maps && copy.mmap.build_id.size && !writer->pipe && !writer->out.error)
		writer->out.error = move_build_id(writer, &copy);
	pt_sideband_encode(&writer->layouts.items[0], &copy, &writer->out);
	return flush_beyond(writer, FLUSH_BYTES);
}

int pt_writer_end_round(struct pt_writer *writer)
{
	pt_record_end(&writer->out, pt_record_begin(&writer->out, PT_RECORD_FINISHED_ROUND, 0));
	return flush_beyond(writer, 0);
}

int pt_writer_finish(struct pt_writer *writer)
{
	struct pt_file_header *header = &writer->header;
	struct pt_buf *out = &writer->out;

	if (flush_beyond(writer, 0) < 0 || writer->pipe)
		return out->error;
	header->data.size = writer->written - header->data.offset;

	uint64_t offset = writer->written + __builtin_popcountll(header->features[0]) *
						    sizeof(struct pt_file_section);
	for (unsigned i = 0; i < PT_FEATURES; i++) {
		if (has_feature(writer, i))
			put_section(out, offset, writer->features[i].size);
		offset += writer->features[i].size;
	}
	for (unsigned i = 0; i < PT_FEATURES; i++)
		put_feature(out, &writer->features[i], writer->features[i].size);

	if (flush_beyond(writer, 0) == 0 && lseek(writer->fd, 0, SEEK_SET) < 0)
		out->error = pt_errno();
	pt_buf_add(out, header, sizeof(*header));
	return flush_beyond(writer, 0);
}
