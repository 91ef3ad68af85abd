/* A recording that can be read only once. Samples need no order among themselves, so its sort
 * buffer is a delay line: they wait there, a round or two, for the sideband that precedes them in
 * time. */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "perf/encode.h"
#include "source/pipe.h"
#include "source/replay.h"

#define READ_BYTES (256 * PT_KIB)
#define ROUND_BYTES (16 * PT_MIB) /* A round ends here if the recording does not end it. */

/* No record after a round is older than any of the round before it. */
struct round {
	struct pt_buf records;		 /* Each after the time that scanning gave it. */
	size_t bytes;			 /* With its sideband. */
	uint64_t earliest_ns, latest_ns; /* Of its samples. */
};

struct stream {
	struct pt_replay replay;
	int fd;
	bool started, ended; /* The first sample's time is known; no more will be read. */
	bool overflowed;
	uint64_t bytes_read;
	struct round older, newer;
	bool releasing;	 /* `newer` has ended, so `older` is being delivered. */
	size_t released; /* Bytes of it. */
	struct pt_pipe pipe;
	uint8_t chunk[READ_BYTES];
};

static void empty_round(struct round *round)
{
	pt_buf_truncate(&round->records, 0);
	*round = (struct round){ .records = round->records, .earliest_ns = UINT64_MAX };
}

static int scan_sideband(struct stream *stream, const struct perf_event_header *record)
{
	struct pt_replay *replay = &stream->replay;
	const size_t before = replay->queue.bytes;
	int r = pt_replay_scan_sideband(replay, record);

	stream->newer.bytes += replay->queue.bytes - before;
	if (stream->overflowed && replay->delivered_ns && replay->queue.bytes > before &&
	    pt_sideband_queue_due(&replay->queue, replay->delivered_ns))
		pt_replay_warn(replay, "the recording is too far out of order for a pipe, so some "
				       "samples may be misattributed; read it from a file");
	return r;
}

static int scan(struct stream *stream, const struct perf_event_header *record)
{
	struct pt_replay *replay = &stream->replay;
	struct round *round = &stream->newer;
	int r = 0;

	replay->source.totals.record_bytes += record->size;
	if (record->type == PT_RECORD_FINISHED_ROUND) {
		stream->releasing = true;
		return 0;
	}
	if (record->type != PERF_RECORD_SAMPLE) {
		r = scan_sideband(stream, record);
	} else if (pt_replay_scan_sample(replay, record)) {
		round->earliest_ns = pt_min(round->earliest_ns, replay->scanned_ns);
		round->latest_ns = pt_max(round->latest_ns, replay->scanned_ns);
	}
	if (pt_replay_is_delivered(record)) {
		pt_encode_u64(&round->records, replay->scanned_ns);
		pt_encode_padded(&round->records, record, record->size,
				 pt_round_up(record->size, 8));
		round->bytes += sizeof(uint64_t) + record->size;
	}
	if (round->bytes >= ROUND_BYTES)
		stream->releasing = stream->overflowed = true;
	return r ?: round->records.error;
}

/* Delivers a step's worth of the older round, and makes the newer one older when that is all. */
static int release(struct stream *stream, struct pt_error *err)
{
	struct pt_replay *replay = &stream->replay;
	struct round *older = &stream->older;
	const size_t end = pt_min(older->records.size, stream->released + PT_REPLAY_STEP_BYTES);
	int r = 0;

	if (!stream->started && (older->records.size || stream->ended)) {
		stream->started = true;
		r = pt_replay_start(replay, pt_min(older->earliest_ns, stream->newer.earliest_ns),
				    err);
	}
	while (r == 0 && stream->released < end) {
		const uint64_t *time_ns = (void *)(older->records.data + stream->released);
		const struct perf_event_header *record = (const void *)(time_ns + 1);

		stream->released += sizeof(*time_ns) + pt_round_up(record->size, 8);
		replay->delivered_ns = *time_ns;
		r = pt_replay_deliver(replay, record);
	}
	if (r < 0 || stream->released < older->records.size)
		return r;

	r = pt_replay_advance(replay, pt_min(older->latest_ns, stream->newer.earliest_ns));

	/* Sideband leaves with samples. Where those are rare, it must not pile up. */
	if (r == 0 && replay->queue.bytes > 2 * ROUND_BYTES)
		r = pt_replay_flush_sideband(replay, UINT64_MAX);

	struct round spare = *older;
	*older = stream->newer;
	stream->newer = spare;
	empty_round(&stream->newer);
	stream->released = 0;
	stream->releasing = false;
	return r;
}

/* Returns 1 if bytes or their end came, 0 if `wake_fd` came first, or -errno. */
static int read_more(struct stream *stream, int wake_fd, struct pt_error *err)
{
	struct pollfd fds[] = { { stream->fd, POLLIN }, { wake_fd, POLLIN } };

	if (poll(fds, PT_COUNT(fds), -1) < 0)
		return errno == EINTR ? 0 : pt_fail(err, pt_errno(), "%m");
	if (!fds[0].revents)
		return 0;

	ssize_t size = read(stream->fd, stream->chunk, sizeof(stream->chunk));
	if (size < 0)
		return errno == EINTR || errno == EAGAIN ? 0 : pt_fail(err, pt_errno(), "%m");
	stream->bytes_read += size;
	stream->ended = size == 0;
	if (stream->ended && pt_framer_is_midway(&stream->pipe.framer))
		pt_replay_warn_truncated(&stream->replay);
	return pt_pipe_push(&stream->pipe, stream->chunk, size) ?: 1;
}

/* Scans until a round ends or the input runs dry. It waits only if it has done nothing yet, so that
 * the caller never sleeps on work that it has not seen. */
static int take_input(struct stream *stream, int wake_fd, struct pt_error *err)
{
	const struct pt_span *unread = &stream->pipe.framer.input;
	const struct perf_event_header *record;
	bool may_wait = true;

	for (; !stream->releasing && !stream->ended; may_wait = false) {
		int r = pt_pipe_next(&stream->pipe, &record, err);

		if (r > 0) {
			r = scan(stream, record);
		} else if (r == -EBADMSG && stream->pipe.damaged) {
			pt_replay_warn_damaged(&stream->replay,
					       stream->bytes_read - (unread->end - unread->pos));
			stream->ended = true;
			return 0;
		} else if (r == 0 && stream->replay.stopped) {
			stream->ended = true;
		} else if (r == 0) {
			r = may_wait ? read_more(stream, wake_fd, err) : 0;
			if (r == 0)
				return 0;
		}
		if (r < 0)
			return r;
	}
	return 0;
}

static int stream_pump(struct pt_source *source, struct pt_sink *sink, uint64_t deadline_ns,
		       int wake_fd, struct pt_error *err)
{
	struct stream *stream = pt_container_of(source, struct stream, replay.source);
	struct pt_replay *replay = &stream->replay;

	if (replay->finished)
		return 0;
	pt_replay_begin_pump(replay, sink, err);

	int r = take_input(stream, wake_fd, err);
	pt_replay_publish(replay);
	if (r == 0 && (stream->releasing || stream->ended))
		r = release(stream, err);

	bool more = !stream->ended || stream->older.records.size || stream->newer.records.size;
	return pt_replay_end_pump(replay, r ?: more, err);
}

static void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	pt_pipe_clear(&stream->pipe);
	pt_buf_clear(&stream->older.records);
	pt_buf_clear(&stream->newer.records);
	pt_close(&stream->fd);
	pt_replay_clear(&stream->replay);
	free(stream);
}
PT_DEFINE_AUTO(stream);

static void free_source(struct pt_source *source)
{
	stream_free(pt_container_of(source, struct stream, replay.source));
}

int pt_replay_open_pipe(const char *name, int fd, struct pt_source **ret, struct pt_error *err)
{
	static const struct pt_source_ops ops = { stream_pump, pt_replay_stop, free_source };
	PT_AUTO(stream) stream = calloc(1, sizeof(*stream));

	if (!stream)
		return pt_fail_memory(err);
	stream->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (stream->fd < 0)
		return pt_fail(err, pt_errno(), "%m");
	if (pt_replay_init(&stream->replay, &ops, name, &stream->pipe.metadata) < 0)
		return pt_fail_memory(err);

	fcntl(fd, F_SETPIPE_SZ, (int)READ_BYTES); /* If allowed, it saves context switches. */
	stream->replay.source.progress = -1;
	stream->pipe.started = true;
	stream->bytes_read = sizeof(struct pt_pipe_header);
	empty_round(&stream->older);
	empty_round(&stream->newer);

	/* The events and the machine are described before the kernel's first record. */
	while (!stream->replay.source.totals.record_bytes && !stream->ended) {
		int r = take_input(stream, -1, err);
		if (r < 0)
			return r;
	}
	pt_replay_publish(&stream->replay);
	*ret = &PT_MOVE(stream)->replay.source;
	return 0;
}
