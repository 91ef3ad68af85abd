#include "source/replay.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A pipe may list a build ID after the mapping, so this waits until the mapping is due. */
static int relay_sideband(struct pt_sink *relay, const struct pt_sideband *sideband)
{
	struct pt_replay *replay = pt_container_of(relay, struct pt_replay, relay);
	struct pt_sideband copy = *sideband;
	int r = 0;

	if (copy.type == PERF_RECORD_MMAP || copy.type == PERF_RECORD_MMAP2)
		r = pt_metadata_fill_build_id(replay->metadata, &copy.mmap);
	return r < 0 ? r : replay->sink->sideband(replay->sink, &copy);
}

int pt_replay_init(struct pt_replay *replay, const struct pt_source_ops *ops, const char *name,
		   struct pt_metadata *metadata)
{
	replay->source.ops = ops;
	replay->metadata = metadata;
	replay->relay.sideband = relay_sideband;
	replay->name = strdup(name);
	return replay->name ? 0 : -ENOMEM;
}

void pt_replay_clear(struct pt_replay *replay)
{
	pt_sideband_queue_clear(&replay->queue);
	pt_deferred_clear(&replay->deferred);
	free(replay->name);
}

void pt_replay_stop(struct pt_source *source)
{
	pt_container_of(source, struct pt_replay, source)->stopped = true;
}

void pt_replay_publish(struct pt_replay *replay)
{
	const struct pt_metadata *metadata = replay->metadata;
	struct pt_source *source = &replay->source;

	source->events.items = metadata->events.items; /* Borrowed. */
	source->events.count = metadata->events.count;
	source->arch = metadata->arch;
	memcpy(source->host, metadata->host, sizeof(source->host));
	memcpy(source->release, metadata->release, sizeof(source->release));
}

int pt_replay_start(struct pt_replay *replay, uint64_t start_ns, struct pt_error *err)
{
	const struct pt_metadata *metadata = replay->metadata;
	const bool any = start_ns != UINT64_MAX;

	if (!metadata->events.count && !replay->stopped)
		return pt_fail(err, -EBADMSG,
			       "it ends before its first event; did perf record fail?");
	pt_replay_publish(replay);
	replay->advanced_ns = any ? start_ns : 0;
	replay->source.wall_offset_ns = any && metadata->has_clock ? metadata->wall_offset_ns
								   : (int64_t)-replay->advanced_ns;
	return 0;
}

void pt_replay_warn(struct pt_replay *replay, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!replay->source.warning[0])
		vsnprintf(replay->source.warning, sizeof(replay->source.warning), format, args);
	va_end(args);
}

void pt_replay_warn_truncated(struct pt_replay *replay)
{
	pt_replay_warn(replay,
		       "the recording is truncated, as when perf is killed or a copy is cut "
		       "short; this is what it holds");
}

void pt_replay_warn_damaged(struct pt_replay *replay, uint64_t offset)
{
	pt_replay_warn(replay,
		       "the recording is damaged at byte %" PRIu64 "; this is what precedes it",
		       offset);
}

bool pt_replay_is_untimed(const struct pt_replay *replay, const struct perf_event_header *record)
{
	const struct pt_id *id = pt_ids_find(&replay->metadata->ids, record);

	return id && !(id->layout.sample_id_all && (id->layout.sample_type & PERF_SAMPLE_TIME));
}

static bool decode_sideband(const struct pt_replay *replay, const struct perf_event_header *record,
			    struct pt_sideband *ret)
{
	const struct pt_id *id = pt_ids_find(&replay->metadata->ids, record);

	return id && pt_sideband_decode(&id->layout, record, ret) == 0;
}

int pt_replay_scan_sideband(struct pt_replay *replay, const struct perf_event_header *record)
{
	const bool untimed = pt_replay_is_untimed(replay, record);
	struct pt_metadata *metadata = replay->metadata;
	struct pt_sideband sideband;
	const struct pt_id *id;

	replay->scanned_ns += untimed;
	if (!decode_sideband(replay, record, &sideband)) {
		replay->source.totals.malformed++;
		return 0;
	}
	if (untimed)
		sideband.time_ns = replay->scanned_ns;

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_CGROUP:
		return pt_sideband_queue_push(&replay->queue, &sideband);
	case PERF_RECORD_LOST_SAMPLES:
		replay->source.totals.lost_samples += sideband.lost.count;
		return 0;
	case PERF_RECORD_THROTTLE:
		id = pt_ids_get(&metadata->ids, sideband.throttle.id);
		if (id)
			metadata->events.items[id->event].throttled++;
		return 0;
	default:
		return 0; /* Nobody needs the rest, and some come as often as samples. */
	}
}

static int deliver_sideband(struct pt_replay *replay, const struct perf_event_header *record)
{
	struct pt_sink *sink = replay->sink;
	struct pt_sideband sideband;

	if (!decode_sideband(replay, record, &sideband))
		return 0; /* Scanning has counted it. */
	if (record->type == PT_RECORD_CALLCHAIN_DEFERRED)
		return pt_deferred_add_frames(&replay->deferred, replay->source.events.items,
					      &sideband, sink);

	/* A loss goes with the sample before it, since its own time may lie outside the samples'.
	 */
	return sink->lost(sink, PT_NO_EVENT, pt_max(replay->delivered_ns, replay->advanced_ns),
			  sideband.lost.count);
}

int pt_replay_deliver(struct pt_replay *replay, const struct perf_event_header *record)
{
	struct pt_sample sample;

	if (pt_unlikely(record->type != PERF_RECORD_SAMPLE))
		return deliver_sideband(replay, record);

	const struct pt_id *id = pt_ids_find(&replay->metadata->ids, record);
	if (pt_unlikely(!id || pt_sample_decode(&id->layout, record, &sample) < 0)) {
		replay->source.totals.malformed++;
		return 0;
	}

	if (pt_unlikely(!pt_replay_time_is_known(sample.time_ns)))
		sample.time_ns = pt_max(replay->delivered_ns, replay->advanced_ns);
	replay->delivered_ns = sample.time_ns;

	if (pt_unlikely(pt_sideband_queue_due(&replay->queue, sample.time_ns))) {
		int r = pt_replay_flush_sideband(replay, sample.time_ns);
		if (r < 0)
			return r;
	}
	if (pt_unlikely(pt_sample_is_deferred(&sample)))
		return pt_deferred_add_sample(&replay->deferred, replay->source.events.items,
					      id->event, &sample, replay->sink);
	return replay->sink->sample(replay->sink, id->event, &id->layout, &sample);
}

int pt_replay_advance(struct pt_replay *replay, uint64_t time_ns)
{
	if (time_ns <= replay->advanced_ns || time_ns == UINT64_MAX)
		return 0;
	replay->advanced_ns = time_ns;
	return replay->sink->advance(replay->sink, time_ns);
}

int pt_replay_flush_sideband(struct pt_replay *replay, uint64_t time_ns)
{
	return pt_sideband_queue_flush(&replay->queue, time_ns, &replay->relay);
}

void pt_replay_begin_pump(struct pt_replay *replay, struct pt_sink *sink, struct pt_error *err)
{
	replay->sink = sink;
	if (err)
		err->message[0] = '\0';
}

static int finish(struct pt_replay *replay)
{
	struct pt_source *source = &replay->source;

	if (source->totals.malformed)
		pt_replay_warn(replay,
			       "the recording is damaged: %" PRIu64 " of its records made no "
			       "sense and are left out",
			       source->totals.malformed);
	pt_for_each(event, &source->events) {
		if (!(event->layout.sample_type & PERF_SAMPLE_TIME))
			pt_replay_warn(replay,
				       "the recording has no timestamps, so its duration and "
				       "rates mean nothing; record with -T");
	}
	if (!replay->stopped)
		source->progress = 1;
	return pt_deferred_flush(&replay->deferred, source->events.items, replay->sink)
		       ?: pt_replay_flush_sideband(replay, UINT64_MAX);
}

int pt_replay_end_pump(struct pt_replay *replay, int result, struct pt_error *err)
{
	pt_replay_publish(replay);
	replay->finished = result <= 0;
	if (result == 0)
		result = finish(replay);
	if (result >= 0)
		return result;

	/* A sink's error comes without a sentence. */
	return pt_fail(err, result, "cannot read %s: %s", replay->name,
		       err && err->message[0] ? err->message : strerror(-result));
}
