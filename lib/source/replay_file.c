/* A recording that can be read twice. It is mapped, so that samples are never copied, and only the
 * part being read is resident. */
#include <sys/mman.h>

#include "source/framer.h"
#include "source/mapped.h"
#include "source/replay.h"

#define WINDOW_BYTES (2 * PT_MIB) /* One page table's worth. */
#define FAULT_BYTES (64 * PT_KIB) /* What the kernel maps around a fault. */
#define CACHE_LINE_BYTES 64
#define SCAN_SHARE 0.1 /* Of the progress. */
#define FIRST_STRETCH_SAMPLES 64
#define MAX_STRETCHES 65536

struct file {
	struct pt_replay replay;
	struct pt_metadata metadata;
	bool pipe_format, scanned;
	struct pt_mapped map;
	size_t resident_from, resident_to;
	struct pt_bytes data;

	/* The earliest time in each stretch of samples; once scanned, in it or any later one. */
	PT_VEC(uint64_t) earliest;
	uint64_t stretch_samples; /* A power of two. */
	uint64_t samples;	  /* So far in this pass. */

	struct pt_framer framer;
};

static void start_pass(struct file *file)
{
	madvise(file->map.data, file->map.size, MADV_DONTNEED);
	file->resident_from = file->resident_to = 0;
	file->samples = 0;
	pt_framer_clear(&file->framer);
	file->framer.input = (struct pt_span){ file->data.data, file->data.data + file->data.size };
}

/* Faults pages in ahead of time, since a prefetch cannot. The kernel maps a fault's neighbours too,
 * which is far cheaper than populating each page. */
static void fault_in(const uint8_t *map, size_t from, size_t to)
{
	for (size_t at = from; at < to; at += FAULT_BYTES)
		(void)*(const volatile uint8_t *)(map + at);
}

/* Returns `result`, unless it came of bytes that were not the file's. */
static int end_reading(struct file *file, int result, struct pt_error *err)
{
	if (pt_mapped_leave(&file->map))
		return result;
	return pt_fail(err, -EIO, "it shrank while it was being read, or its disk failed");
}

static void slide_window(struct file *file)
{
	const size_t at = file->framer.input.pos - file->map.data;
	const size_t from = at / WINDOW_BYTES * WINDOW_BYTES;
	const size_t fresh = pt_max(from, file->resident_to);
	const size_t to =
		pt_min(pt_round_up(at + PT_REPLAY_STEP_BYTES + PT_RECORD_MAX_BYTES, WINDOW_BYTES),
		       file->map.size);

	if (from > file->resident_from)
		madvise(file->map.data + file->resident_from, from - file->resident_from,
			MADV_DONTNEED);
	fault_in(file->map.data, fresh, to);
	file->resident_from = from;
	file->resident_to = to;
}

/* Halves the table, so that its size does not follow the recording's. */
static void merge_stretches(struct file *file)
{
	uint64_t *earliest = file->earliest.items;

	file->earliest.count /= 2;
	file->stretch_samples *= 2;
	for (size_t i = 0; i < file->earliest.count; i++)
		earliest[i] = pt_min(earliest[2 * i], earliest[2 * i + 1]);
}

PT_INLINE int scan_sample(struct file *file, const struct perf_event_header *record)
{
	const uint64_t time_ns = pt_replay_scan_sample(&file->replay, record) ?: UINT64_MAX;

	/* Each header says where the next is, so without a guess the cache misses come one by one.
	 */
	__builtin_prefetch((const char *)record + 16 * (size_t)record->size);

	if (pt_likely(file->samples++ & (file->stretch_samples - 1))) {
		uint64_t *earliest = &file->earliest.items[file->earliest.count - 1];

		*earliest = pt_min(*earliest, time_ns);
		return 0;
	}
	if (file->earliest.count == MAX_STRETCHES)
		merge_stretches(file);
	return pt_vec_push(&file->earliest, time_ns);
}

PT_INLINE int scan(struct file *file, const struct perf_event_header *record, struct pt_error *err)
{
	if (pt_likely(record->type == PERF_RECORD_SAMPLE))
		return scan_sample(file, record);
	if (record->type < PT_RECORD_FIRST_OF_PERF)
		return pt_replay_scan_sideband(&file->replay, record);

	/* Where there is a header, it has said all this, and may have been edited since. */
	return file->pipe_format ? pt_metadata_read_record(&file->metadata, record, err) : 0;
}

PT_INLINE int deliver(struct file *file, const struct perf_event_header *record)
{
	struct pt_replay *replay = &file->replay;

	/* The CPU's own prefetching stops at each page's end. */
	for (size_t at = 0; at < pt_min(record->size, PT_KIB); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)record + pt_max(record->size, 4 * PT_KIB) + at);

	if (pt_likely(record->type == PERF_RECORD_SAMPLE)) {
		if (pt_unlikely(!(file->samples++ & (file->stretch_samples - 1)))) {
			size_t stretch = file->samples / file->stretch_samples;
			int r = stretch < file->earliest.count
					? pt_replay_advance(replay, file->earliest.items[stretch])
					: 0;
			if (r < 0)
				return r;
		}
	} else if (record->type < PT_RECORD_FIRST_OF_PERF) {
		replay->delivered_ns += pt_replay_is_untimed(replay, record);
	}
	return pt_replay_is_delivered(record) ? pt_replay_deliver(replay, record) : 0;
}

/* Returns 1, or 0 at the end of the pass, or -errno. */
PT_INLINE int step(struct file *file, bool delivering, struct pt_error *err)
{
	struct pt_framer *framer = &file->framer;
	const struct perf_event_header *record;
	size_t bytes = 0;
	int r;

	while ((r = pt_framer_next(framer, &record)) > 0) {
		r = delivering ? deliver(file, record) : scan(file, record, err);
		if (r < 0)
			return r;
		bytes += record->size;
		if (bytes >= PT_REPLAY_STEP_BYTES || framer->input.skip) {
			r = 1;
			break;
		}
	}
	if (delivering)
		file->replay.source.totals.record_bytes += bytes;
	if (r == -EBADMSG)
		pt_replay_warn_damaged(&file->replay, framer->input.pos - file->map.data);
	else if (r == 0 && pt_framer_is_midway(framer))
		pt_replay_warn_truncated(&file->replay);
	return r == -EBADMSG ? 0 : r;
}

static int end_scan(struct file *file, struct pt_error *err)
{
	uint64_t earliest_ns = UINT64_MAX;

	for (size_t i = file->earliest.count; i--;)
		earliest_ns = file->earliest.items[i] =
			pt_min(earliest_ns, file->earliest.items[i]);
	file->scanned = true;
	start_pass(file);
	return pt_replay_start(&file->replay, earliest_ns, err);
}

static int file_pump(struct pt_source *source, struct pt_sink *sink, uint64_t deadline_ns,
		     int wake_fd, struct pt_error *err)
{
	struct file *file = pt_container_of(source, struct file, replay.source);
	struct pt_replay *replay = &file->replay;

	if (replay->finished)
		return 0;
	pt_replay_begin_pump(replay, sink, err);

	int r = 0;
	if (!replay->stopped) {
		pt_mapped_enter(&file->map);
		slide_window(file);
		r = file->scanned ? step(file, true, err) : step(file, false, err);
		r = end_reading(file, r, err);
	}
	if (r == 0 && !replay->stopped && !file->scanned)
		r = end_scan(file, err) ?: 1;

	double done =
		(double)(file->framer.input.pos - file->data.data) / pt_max(file->data.size, 1);
	source->progress = file->scanned ? SCAN_SHARE + done * (1 - SCAN_SHARE) : done * SCAN_SHARE;
	return pt_replay_end_pump(replay, r, err);
}

static void file_free(struct file *file)
{
	if (!file)
		return;
	pt_framer_clear(&file->framer);
	pt_vec_clear(&file->earliest);
	pt_mapped_clear(&file->map);
	pt_metadata_clear(&file->metadata);
	pt_replay_clear(&file->replay);
	free(file);
}
PT_DEFINE_AUTO(file);

static void free_source(struct pt_source *source)
{
	file_free(pt_container_of(source, struct file, replay.source));
}

static int read_header(struct file *file, struct pt_error *err)
{
	struct pt_bytes all = { file->map.data, file->map.size };
	struct pt_file_contents contents;
	int format = pt_metadata_format(all, err);

	if (format < 0)
		return format;
	if (format == PT_FORMAT_PIPE) {
		file->pipe_format = true;
		file->data.data = all.data + sizeof(struct pt_pipe_header);
		file->data.size = all.size - sizeof(struct pt_pipe_header);
		return 0;
	}

	int r = pt_metadata_read_file(&file->metadata, all, &contents, err);
	if (r < 0)
		return r;
	file->data = contents.data;
	if (contents.truncated)
		pt_replay_warn_truncated(&file->replay);
	return 0;
}

int pt_replay_open_file(const char *name, int fd, struct pt_source **ret, struct pt_error *err)
{
	static const struct pt_source_ops ops = { file_pump, pt_replay_stop, free_source };
	PT_AUTO(file) file = calloc(1, sizeof(*file));

	if (!file || pt_replay_init(&file->replay, &ops, name, &file->metadata) < 0)
		return pt_fail_memory(err);
	file->stretch_samples = FIRST_STRETCH_SAMPLES;

	int r = pt_mapped_open(&file->map, fd);
	if (r < 0)
		return pt_fail(err, r, "it cannot be mapped: %s", strerror(-r));

	pt_mapped_enter(&file->map);
	r = read_header(file, err);
	if (r == 0) {
		start_pass(file);
		/* The pipe format describes itself in its first records. */
		r = file->pipe_format ? step(file, false, err) : 0;
	}
	r = end_reading(file, r, err);
	if (r < 0)
		return r;
	pt_replay_publish(&file->replay);
	*ret = &PT_MOVE(file)->replay.source;
	return 0;
}
