/* The writer and the source, with recordings that the corpus lacks. */
#include <sys/mman.h>
#include <sys/utsname.h>
#include <zstd.h>

#include "perf/encode.h"
#include "perf/writer.h"
#include "source/pipe.h"
#include "source/sideband_queue.h"
#include "tests/unit/replay.h"

#define PLAIN (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* How a recording is written, and how it reaches the source. */
static const struct route {
	bool pipe_format, through_pipe;
} routes[] = { { false, false }, { false, true }, { true, false }, { true, true } };

struct draft {
	int fd;
	struct pt_writer *writer;
};

static struct draft start_with(struct pt_writer_options options)
{
	struct draft draft = { options.fd = memfd_create("recording", 0) };

	assert_int_equal(pt_writer_new(&options, &draft.writer, NULL), 0);
	return draft;
}

static struct draft start(bool pipe, uint64_t sample_type)
{
	struct pt_writer_event event = { "one",
					 { .sample_type = sample_type, .sample_id_all = 1 } };

	return start_with((struct pt_writer_options){ .pipe = pipe, &event, 1 });
}

static void add_sample(struct draft *draft, struct pt_sample sample)
{
	assert_int_equal(pt_writer_sample(draft->writer, 0, &sample), 0);
}

static void add_sideband(struct draft *draft, struct pt_sideband sideband)
{
	assert_int_equal(pt_writer_sideband(draft->writer, &sideband), 0);
}

static void add_comm(struct draft *draft, uint32_t pid, uint64_t time_ns)
{
	add_sideband(draft, (struct pt_sideband){ PERF_RECORD_COMM, .pid = pid, .time_ns = time_ns,
						  .comm.name = "name" });
}

static struct pt_buf finish(struct draft *draft)
{
	struct pt_buf bytes = { 0 };

	assert_int_equal(pt_writer_finish(draft->writer), 0);
	pt_writer_free(draft->writer);
	lseek(draft->fd, 0, SEEK_SET);
	assert_int_equal(pt_read_all(draft->fd, &bytes), 0);
	pt_close(&draft->fd);
	return bytes;
}

struct outcome {
	struct observer observer;
	struct pt_buf log; /* "C1 S1 ": a COMM of pid 1, then a sample of it. */
	struct pt_source *source;
	struct pt_error err;
};

static void outcome_clear(struct outcome *outcome)
{
	pt_buf_clear(&outcome->log);
	pt_source_free(outcome->source);
}

static void log_sample(struct observer *observer, uint32_t event, const struct pt_sample *sample)
{
	struct pt_buf *log = &pt_container_of(observer, struct outcome, observer)->log;
	struct pt_callchain parts;

	pt_callchain_split(&sample->callchain, sample->misc, &parts);
	pt_buf_printf(log, "%c%u", 'S' + event, sample->pid);
	for (size_t i = 0; i < parts.user.depth; i++)
		pt_buf_printf(log, "<%" PRIu64, parts.user.ips[i]);
	pt_buf_add_text(log, parts.deferred_cookie ? "<? " : " ");
}

static void log_sideband(struct observer *observer, const struct pt_sideband *sideband)
{
	struct pt_buf *log = &pt_container_of(observer, struct outcome, observer)->log;

	if (sideband->type == PERF_RECORD_COMM)
		pt_buf_printf(log, "C%u ", sideband->pid);
	if (sideband->type == PERF_RECORD_MMAP2)
		pt_buf_printf(log, "%s=%.*s ", sideband->mmap.path, sideband->mmap.build_id.size,
			      sideband->mmap.build_id.bytes);
}

static int replay(const void *data, size_t size, bool through_pipe, struct outcome *ret)
{
	struct feeder feeder;
	PT_AUTO_FD file = through_pipe ? -1 : memfd_create("recording", 0);
	int fd = through_pipe ? feeder_start(&feeder, data, size) : file;

	assert_true(through_pipe || pt_write_all(file, data, size) == 0);
	*ret = (struct outcome){ .observer = { log_sample, log_sideband } };

	int r = try_to_observe("x", fd, &ret->observer, &ret->source, &ret->err);
	if (through_pipe)
		feeder_end(&feeder);
	return r;
}

/* Checks a draft on each route that reads its format. */
static void check_log(void (*write)(struct draft *), uint64_t sample_type, const char *want)
{
	for (size_t i = 0; i < PT_COUNT(routes); i++) {
		struct draft draft = start(routes[i].pipe_format, sample_type);
		PT_SCOPED(outcome) outcome = { 0 };

		write(&draft);
		PT_SCOPED(pt_buf) bytes = finish(&draft);
		assert_int_equal(replay(bytes.data, bytes.size, routes[i].through_pipe, &outcome),
				 0);
		assert_string_equal(pt_buf_text(&outcome.log), want);
		if (sample_type & PERF_SAMPLE_TIME)
			assert_string_equal(outcome.source->warning, "");
		else
			assert_non_null(strstr(outcome.source->warning, "no timestamps"));
	}
}

static void write_out_of_order(struct draft *draft)
{
	add_sample(draft, (struct pt_sample){ .pid = 1, .time_ns = 200 });
	add_comm(draft, 4, 400);
	pt_writer_end_round(draft->writer);
	add_comm(draft, 2, 100);
	add_comm(draft, 1, 50);
	add_comm(draft, 3, 100);
	add_sample(draft, (struct pt_sample){ .pid = 4, .time_ns = 400 });
}

static void test_sideband_comes_first_in_time_order(void **state)
{
	check_log(write_out_of_order, PLAIN, "C1 C2 C3 S1 C4 S4 ");
}

static void test_without_times_the_order_is_the_files(void **state)
{
	check_log(write_out_of_order, PERF_SAMPLE_TID, "S1 C4 C2 C1 C3 S4 ");
}

static void add_deferred_sample(struct draft *draft, uint32_t pid, uint64_t cookie)
{
	const uint64_t ips[] = { PERF_CONTEXT_KERNEL, 9, PT_CONTEXT_USER_DEFERRED, cookie };

	add_sample(draft, (struct pt_sample){ .pid = pid, .time_ns = 1, .callchain = { ips, 4 } });
}

static void add_deferred_frames(struct draft *draft, uint64_t cookie)
{
	const uint64_t ips[] = { cookie, cookie + 1 };

	add_sideband(draft, (struct pt_sideband){ PT_RECORD_CALLCHAIN_DEFERRED,
						  .deferred = { cookie, { ips, 2 } } });
}

static void write_deferred(struct draft *draft)
{
	add_deferred_sample(draft, 1, 10);
	add_deferred_sample(draft, 2, 30);
	add_deferred_frames(draft, 20);
	add_deferred_sample(draft, 3, 10);
	add_deferred_sample(draft, 4, 20);
	add_deferred_frames(draft, 10);
}

static void test_deferred_callchains_are_joined(void **state)
{
	check_log(write_deferred, PLAIN | PERF_SAMPLE_CALLCHAIN,
		  "S4<20<21 S1<10<11 S3<10<11 S2<? ");
}

static void test_deferred_samples_do_not_wait_for_ever(void **state)
{
	struct draft draft = start(false, PLAIN | PERF_SAMPLE_CALLCHAIN);
	PT_SCOPED(outcome) outcome = { 0 };

	for (uint64_t cookie = 1; cookie <= 40000; cookie++)
		add_deferred_sample(&draft, 1, cookie);
	add_sample(&draft, (struct pt_sample){ .pid = 2 });

	PT_SCOPED(pt_buf) bytes = finish(&draft);
	assert_int_equal(replay(bytes.data, bytes.size, false, &outcome), 0);
	assert_int_equal(outcome.observer.samples, 40001);
	assert_memory_equal(outcome.log.data, "S1<? ", 5);
}

static void write_mappings(struct draft *draft)
{
	static const struct pt_mmap maps[] = {
		{ .path = "a", .build_id = { 3, "old" } },
		{ .path = "b" },
		{ .path = "a", .build_id = { 5, "newer" } },
		{ .path = "a", .build_id = { 3, "old" } },
	};

	for (size_t i = 0; i < PT_COUNT(maps); i++)
		add_sideband(draft, (struct pt_sideband){ PERF_RECORD_MMAP2, .mmap = maps[i] });
}

static void test_each_mapping_keeps_its_build_id(void **state)
{
	check_log(write_mappings, PLAIN, "a=old b= a=newer a=old ");
}

static void add_build_id(struct pt_buf *bytes, const char *path, const char *id)
{
	struct pt_file_build_id entry = { 0 };
	size_t start = pt_record_begin(bytes, PT_RECORD_BUILD_ID, PERF_RECORD_MISC_USER);

	memcpy(entry.bytes, id, strlen(id));
	pt_buf_add(bytes, &entry, sizeof(entry));
	pt_buf_add(bytes, path, strlen(path) + 1);
	pt_record_end(bytes, start);
}

static void test_listed_build_ids(void **state)
{
	static const char *const paths[] = { "padded", "twice", "[kernel.kallsyms]_text" };
	struct draft draft = start(true, PLAIN);

	for (size_t i = 0; i < PT_COUNT(paths); i++)
		add_sideband(&draft,
			     (struct pt_sideband){ PERF_RECORD_MMAP2, .mmap.path = paths[i] });

	PT_SCOPED(pt_buf) bytes = finish(&draft);
	add_build_id(&bytes, "padded", "12345678");
	add_build_id(&bytes, "twice", "one");
	add_build_id(&bytes, "twice", "other");
	add_build_id(&bytes, "[kernel.kallsyms]", "linux");
	for (int through_pipe = 0; through_pipe < 2; through_pipe++) {
		PT_SCOPED(outcome) outcome = { 0 };

		assert_int_equal(replay(bytes.data, bytes.size, through_pipe, &outcome), 0);
		assert_string_equal(outcome.log.data,
				    "padded=12345678 twice= [kernel.kallsyms]_text=linux ");
	}
}

static struct pt_buf two_events(bool pipe, int64_t wall_offset_ns)
{
	const struct pt_writer_event events[] = {
		{ "first", { .sample_type = PLAIN | PERF_SAMPLE_IDENTIFIER, .sample_id_all = 1 } },
		{ "second",
		  { .sample_type = PLAIN | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_BRANCH_STACK,
		    .sample_id_all = 1 } },
	};
	struct draft draft = start_with((struct pt_writer_options){
		.pipe = pipe, events, 2, .branch_depth = 32, .emulated = true, wall_offset_ns });

	add_comm(&draft, 1, 10);
	add_sideband(&draft,
		     (struct pt_sideband){ PERF_RECORD_MMAP2,
					   .mmap = { .path = "a", .build_id = { 1, "b" } } });
	add_sample(&draft, (struct pt_sample){ .pid = 1, .time_ns = 600 });
	pt_writer_sample(draft.writer, 1, &(struct pt_sample){ .pid = 2, .time_ns = 500 });
	add_sideband(&draft, (struct pt_sideband){ PERF_RECORD_LOST, .lost.count = 7 });
	add_sideband(&draft, (struct pt_sideband){ PERF_RECORD_LOST_SAMPLES, .lost.count = 8 });
	add_sideband(&draft, (struct pt_sideband){ PERF_RECORD_THROTTLE, .throttle.id = 2 });
	return finish(&draft);
}

static void test_what_a_recording_says_of_itself(void **state)
{
	struct utsname machine;

	uname(&machine);
	for (size_t i = 0; i < 2 * PT_COUNT(routes); i++) {
		const struct route *route = &routes[i / 2];
		PT_SCOPED(pt_buf) bytes = two_events(route->pipe_format, i % 2 ? 12345 : 0);
		PT_SCOPED(outcome) outcome = { 0 };

		assert_int_equal(replay(bytes.data, bytes.size, route->through_pipe, &outcome), 0);
		assert_string_equal(outcome.log.data, "a=b C1 S1 T2 ");

		const struct pt_source *source = outcome.source;
		const struct pt_event *events = source->events.items;
		assert_string_equal(source->host, machine.nodename);
		assert_string_equal(source->release, machine.release);
		assert_int_equal(source->arch, PT_ARCH_NATIVE);
		assert_int_equal(source->wall_offset_ns, i % 2 ? 12345 : -500);
		assert_true(source->progress == 1);
		assert_string_equal(events[1].name, "second");
		assert_int_equal(events[1].branch_caps.depth, 32);
		assert_true(events[1].emulated && !events[0].emulated);
		assert_true(events[1].throttled == 1 && events[0].throttled == 0);
		assert_int_equal(outcome.observer.lost, 7);
		assert_int_equal(source->totals.lost_samples, 8);
	}
}

static void test_a_cut_file_warns_and_gives_what_it_holds(void **state)
{
	PT_SCOPED(pt_buf) bytes = two_events(false, 1);
	const struct pt_file_header *header = (void *)bytes.data;
	uint64_t samples = 0;

	for (size_t size = 0; size < bytes.size; size++) {
		PT_SCOPED(outcome) outcome = { 0 };
		int r = replay(bytes.data, size, false, &outcome);

		assert_int_equal(r, size < header->data.offset ? -EBADMSG : 0);
		assert_true(r < 0 || strstr(outcome.source->warning, "truncated"));
		assert_in_range(outcome.observer.samples, samples, samples + 1);
		samples = outcome.observer.samples;
		assert_true(samples == 2 || size < header->data.offset + header->data.size);
	}
}

static void test_a_cut_or_damaged_pipe_warns(void **state)
{
	PT_SCOPED(pt_buf) bytes = two_events(true, 1);
	char damaged[64];

	snprintf(damaged, sizeof(damaged), "damaged at byte %zu;", bytes.size);
	pt_encode_u64(&bytes, 0);
	for (int i = 0; i < 4; i++) {
		PT_SCOPED(outcome) outcome = { 0 };

		assert_int_equal(replay(bytes.data, bytes.size - i / 2, i % 2, &outcome), 0);
		assert_non_null(strstr(outcome.source->warning, i / 2 ? "truncated" : damaged));
		assert_int_equal(outcome.observer.samples, 2);
	}
}

static void test_any_damage_is_survived(void **state)
{
	uint64_t seed = test_seed();

	for (int round = 0; round < 400; round++) {
		const struct route *route = &routes[round % PT_COUNT(routes)];
		PT_SCOPED(pt_buf) bytes = two_events(route->pipe_format, 1);
		PT_SCOPED(outcome) outcome = { 0 };

		for (int i = 0; i < 8; i++) {
			char *victim = &bytes.data[test_random(&seed) % bytes.size];

			*victim = (char)test_random(&seed);
		}

		int r = replay(bytes.data, bytes.size, route->through_pipe, &outcome);
		assert_true(r == 0 || r == -EBADMSG);
		assert_true(r == 0 || pt_skip_prefix(outcome.err.message, "cannot read x: it"));
	}
}

static void test_what_is_not_a_recording(void **state)
{
	static const struct {
		const char *says, bytes[17];
		size_t size;
	} cases[] = {
		{ "it is empty", "", 0 },
		{ "not a perf.data recording", "hello", 5 },
		{ "not a perf.data recording", "\177ELF", 16 },
		{ "big-endian", "2ELIFREP", 16 },
		{ "zcat", "\x1f\x8b", 16 },
		{ "header is damaged", "PERFILE2", 8 },
		{ "before its first event", "PERFILE2\x10", 16 },
	};

	for (size_t i = 0; i < 2 * PT_COUNT(cases); i++) {
		PT_SCOPED(outcome) outcome = { 0 };
		int r = replay(cases[i / 2].bytes, cases[i / 2].size, i % 2, &outcome);

		check_row(cases[i / 2].says, r == -EBADMSG);
		check_row(outcome.err.message, strstr(outcome.err.message, cases[i / 2].says));
	}
}

static void test_advance_is_kept_however_late_a_sample_comes(void **state)
{
	struct draft draft = start(false, PLAIN);
	PT_SCOPED(outcome) outcome = { 0 };

	for (uint64_t i = 1; i <= 10000; i++)
		add_sample(&draft, (struct pt_sample){ .time_ns = i == 9000 ? 5000 : i });

	PT_SCOPED(pt_buf) bytes = finish(&draft);
	assert_int_equal(replay(bytes.data, bytes.size, false, &outcome), 0);
	assert_int_equal(outcome.observer.late_samples, 0);
	assert_true(outcome.observer.advances > 50 && outcome.observer.advanced_ns > 9900);
}

/* The table of times is halved at 4 Mi samples. A straggler must hold back all before it, whether
 * it was noted in the first or the second of two entries that merge, or after the merging. */
static void test_advance_is_kept_once_the_table_of_times_has_merged(void **state)
{
	const uint64_t count = 4 * PT_MIB + 100000;
	const uint64_t stragglers[] = { 1000 * 128 + 5, 2000 * 128 + 69, count - 1000 };
	struct draft draft = start(false, PERF_SAMPLE_TIME);
	struct observer observer = { 0 };
	struct pt_sample sample = { 0 };

	for (uint64_t i = 1, next = 0; i <= count; i++) {
		bool late = next < PT_COUNT(stragglers) && i == stragglers[next];

		sample.time_ns = late ? i - 12800 : i;
		next += late;
		pt_writer_sample(draft.writer, 0, &sample);
	}
	assert_int_equal(pt_writer_finish(draft.writer), 0);
	pt_writer_free(draft.writer);

	PT_AUTO_FD fd = draft.fd;
	pt_source_free(observe("x", fd, &observer));
	assert_int_equal(observer.samples, count);
	assert_int_equal(observer.late_samples, 0);
	assert_in_range(observer.advances, count / 128 - 310, count / 128 - 290);
	assert_in_range(observer.advanced_ns, count - 128, count);
}

struct cutter {
	struct observer observer;
	int fd;
	uint64_t at_sample;
	off_t size;
};

static void cut_at_sample(struct observer *observer, uint32_t event, const struct pt_sample *sample)
{
	struct cutter *cutter = pt_container_of(observer, struct cutter, observer);

	if (observer->samples == cutter->at_sample)
		assert_int_equal(ftruncate(cutter->fd, cutter->size), 0);
}

static void test_a_file_that_shrinks_while_it_is_read_is_an_error(void **state)
{
	static const struct {
		const char *name;
		uint64_t at_sample; /* 0: before the first pump. */
		off_t size;	    /* Negative: from the end. */
	} cases[] = {
		{ "before the scan", 0, 5000 },
		{ "to nothing", 1, 0 },
		{ "just ahead", 10, 5000 },
		{ "in a later pump", 50000, 5000 },
		{ "within its last page", 50000, -4 },
	};

	for (size_t i = 0; i < 2 * PT_COUNT(cases); i++) {
		struct draft draft = start(i % 2, PLAIN);
		PT_AUTO(pt_source) source = NULL;
		struct pt_error err;
		int r;

		for (uint64_t time_ns = 1; time_ns <= 60000; time_ns++)
			add_sample(&draft, (struct pt_sample){ .time_ns = time_ns });

		PT_AUTO_FD fd = dup(draft.fd);
		PT_SCOPED(pt_buf) bytes = finish(&draft);
		struct cutter cutter = {
			{ cut_at_sample }, fd, cases[i / 2].at_sample, cases[i / 2].size
		};

		cutter.size += cutter.size < 0 ? (off_t)bytes.size : 0;
		assert_int_equal(pt_recording_open_fd("x", fd, &source, &err), 0);
		cut_at_sample(&cutter.observer, 0, NULL);
		while ((r = pt_source_pump(source, observer_sink(&cutter.observer), 0, -1, &err)) >
		       0)
			continue;
		check_row(cases[i / 2].name, r == -EIO && strstr(err.message, "x: it shrank"));
	}
}

static void test_a_pipe_beyond_its_buffer_warns(void **state)
{
	static const uint8_t stack[60000];

	for (uint64_t comm_ns = 5; comm_ns < 2000; comm_ns += 1000) {
		struct draft draft = start(true, PLAIN | PERF_SAMPLE_STACK_USER);
		PT_SCOPED(outcome) outcome = { 0 };

		for (uint64_t i = 1; i <= 600; i++)
			add_sample(&draft, (struct pt_sample){ .time_ns = i,
							       .stack = { stack, sizeof(stack) } });
		add_comm(&draft, 1, comm_ns);

		PT_SCOPED(pt_buf) bytes = finish(&draft);
		assert_int_equal(replay(bytes.data, bytes.size, true, &outcome), 0);
		assert_int_equal(outcome.observer.samples, 600);
		assert_int_equal(!!strstr(outcome.source->warning, "out of order"), comm_ns == 5);
	}
}

static void test_waking_and_stopping_end_the_wait_for_a_pipe(void **state)
{
	PT_SCOPED(pt_buf) bytes = two_events(true, 0);
	PT_AUTO(pt_source) source = NULL;
	struct observer observer = { 0 };
	struct pt_sink *sink = observer_sink(&observer);
	int input[2], wake[2], r;

	assert_true(pipe(input) == 0 && pipe(wake) == 0);
	assert_int_equal(pt_write_all(input[1], bytes.data, bytes.size), 0);
	assert_int_equal(pt_write_all(wake[1], "", 1), 0);
	assert_int_equal(pt_recording_open_fd("x", input[0], &source, NULL), 0);
	assert_true(source->events.count == 2 && source->arch == PT_ARCH_NATIVE);
	for (int i = 0; i < 3; i++)
		assert_int_equal(pt_source_pump(source, sink, 0, wake[0], NULL), 1);
	pt_source_stop(source);
	while ((r = pt_source_pump(source, sink, 0, -1, NULL)) > 0)
		continue;
	assert_int_equal(r, 0);
	assert_int_equal(observer.samples, 2);
	for (int i = 0; i < 2; i++) {
		pt_close(&input[i]);
		pt_close(&wake[i]);
	}
}

/* Compresses all of a pipe's records, in pieces that pay no heed to their ends. */
static struct pt_buf compress(const struct pt_buf *plain, uint32_t type)
{
	const size_t header = sizeof(struct pt_pipe_header), piece = 13;
	struct pt_buf out = { 0 };
	char packed[4096];
	size_t size = ZSTD_compress(packed, sizeof(packed), plain->data + header,
				    plain->size - header, 1);

	assert_false(ZSTD_isError(size));
	pt_buf_add(&out, plain->data, header);
	for (size_t at = 0; at < size; at += piece) {
		size_t start = pt_record_begin(&out, type, 0), length = pt_min(piece, size - at);

		if (type == PT_RECORD_COMPRESSED2)
			pt_encode_u64(&out, length);
		pt_encode_padded(&out, packed + at, length,
				 type == PT_RECORD_COMPRESSED2 ? 16 : length);
		pt_record_end(&out, start);
	}
	return out;
}

static void test_the_pipe_parser_takes_a_byte_at_a_time(void **state)
{
	PT_SCOPED(pt_buf) plain = two_events(true, 0);
	PT_SCOPED(pt_buf) packed = compress(&plain, PT_RECORD_COMPRESSED);
	PT_SCOPED(pt_buf) padded = compress(&plain, PT_RECORD_COMPRESSED2);
	const struct pt_buf *streams[] = { &plain, &packed, &padded };
	static struct pt_pipe parser;

	for (size_t i = 0; i < PT_COUNT(streams); i++) {
		PT_SCOPED(pt_buf) records = { 0 };
		const struct perf_event_header *record;
		int r, count = 0;

		for (size_t at = 0; at < streams[i]->size; at++) {
			assert_int_equal(pt_pipe_push(&parser, streams[i]->data + at, 1), 0);
			for (; (r = pt_pipe_next(&parser, &record, NULL)) > 0; count++)
				pt_buf_add(&records, record, record->size);
			assert_int_equal(r, 0);
		}
		assert_int_equal(count, 7);
		assert_memory_equal(records.data, plain.data + plain.size - records.size,
				    records.size);
		assert_int_equal(parser.metadata.events.count, 2);
		pt_pipe_clear(&parser);
	}
}

static void check_queued(struct observer *observer, const struct pt_sideband *sideband)
{
	static uint64_t last;
	uint64_t rank = sideband->time_ns << 32 | sideband->pid;

	assert_true(rank > last);
	last = rank;
	assert_int_equal(strtoul(sideband->comm.name, NULL, 10), sideband->pid);
	observer->samples++;
}

static void test_the_queue_sorts_stably_and_copies(void **state)
{
	PT_SCOPED(pt_sideband_queue) queue = { 0 };
	struct observer observer = { .on_sideband = check_queued };
	uint64_t seed = test_seed(), early = 0;
	char name[16];

	for (uint32_t pid = 1; pid <= 1000; pid++) {
		struct pt_sideband comm = { PERF_RECORD_COMM, .pid = pid,
					    .time_ns = test_random(&seed) % 20, .comm.name = name };

		snprintf(name, sizeof(name), "%u", pid);
		early += comm.time_ns <= 10;
		assert_int_equal(pt_sideband_queue_push(&queue, &comm), 0);
	}
	assert_int_equal(pt_sideband_queue_flush(&queue, 10, observer_sink(&observer)), 0);
	assert_int_equal(observer.samples, early);
	assert_int_equal(pt_sideband_queue_flush(&queue, 19, &observer.sink), 0);
	assert_int_equal(observer.samples, 1000);
	assert_int_equal(queue.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sideband_comes_first_in_time_order),
		cmocka_unit_test(test_without_times_the_order_is_the_files),
		cmocka_unit_test(test_deferred_callchains_are_joined),
		cmocka_unit_test(test_deferred_samples_do_not_wait_for_ever),
		cmocka_unit_test(test_each_mapping_keeps_its_build_id),
		cmocka_unit_test(test_listed_build_ids),
		cmocka_unit_test(test_what_a_recording_says_of_itself),
		cmocka_unit_test(test_a_cut_file_warns_and_gives_what_it_holds),
		cmocka_unit_test(test_a_cut_or_damaged_pipe_warns),
		cmocka_unit_test(test_any_damage_is_survived),
		cmocka_unit_test(test_what_is_not_a_recording),
		cmocka_unit_test(test_advance_is_kept_however_late_a_sample_comes),
		cmocka_unit_test(test_advance_is_kept_once_the_table_of_times_has_merged),
		cmocka_unit_test(test_a_file_that_shrinks_while_it_is_read_is_an_error),
		cmocka_unit_test(test_a_pipe_beyond_its_buffer_warns),
		cmocka_unit_test(test_waking_and_stopping_end_the_wait_for_a_pipe),
		cmocka_unit_test(test_the_pipe_parser_takes_a_byte_at_a_time),
		cmocka_unit_test(test_the_queue_sorts_stably_and_copies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
