/* What the two readers of recordings share. Each record is seen twice: when it is *scanned*,
 * sideband is queued and a sample's time noted; some way behind, samples are *delivered*. A file is
 * scanned to its end first, and a pipe as far ahead as a buffer allows. */
#pragma once

#include "source/deferred.h"
#include "source/metadata.h"
#include "source/sideband_queue.h"

#define PT_REPLAY_STEP_BYTES PT_MIB /* The records of one pump. */

struct pt_replay {
	struct pt_source source;
	char *name;
	struct pt_metadata *metadata;
	struct pt_sideband_queue queue;
	struct pt_deferred deferred;
	struct pt_sink relay,
		*sink; /* Queued sideband passes the first on its way to the second. */
	bool stopped, finished;

	/* A record without a time takes it from the one before. */
	uint64_t scanned_ns, delivered_ns;
	uint64_t advanced_ns;
};

/* `fd` stays the caller's. A pipe's header has been read from it already. */
int pt_replay_open_file(const char *name, int fd, struct pt_source **ret, struct pt_error *err);
int pt_replay_open_pipe(const char *name, int fd, struct pt_source **ret, struct pt_error *err);

int pt_replay_init(struct pt_replay *replay, const struct pt_source_ops *ops, const char *name,
		   struct pt_metadata *metadata);
void pt_replay_clear(struct pt_replay *replay);
void pt_replay_stop(struct pt_source *source);

/* Shows the metadata in the source. Call before delivering, and after the metadata has changed. */
void pt_replay_publish(struct pt_replay *replay);
/* Publishes, given the time of the earliest sample or UINT64_MAX. Fails if there is no event. */
int pt_replay_start(struct pt_replay *replay, uint64_t start_ns, struct pt_error *err);

/* Enclose a pump. The second takes its result, and finishes on 0 or completes the error. */
void pt_replay_begin_pump(struct pt_replay *replay, struct pt_sink *sink, struct pt_error *err);
int pt_replay_end_pump(struct pt_replay *replay, int result, struct pt_error *err);

/* Each sets the source's warning, unless it has one. */
void pt_replay_warn(struct pt_replay *replay, const char *format, ...) PT_PRINTF(2, 3);
void pt_replay_warn_truncated(struct pt_replay *replay);
void pt_replay_warn_damaged(struct pt_replay *replay, uint64_t offset);

/* Samples that perf makes up may have either of these. */
static inline bool pt_replay_time_is_known(uint64_t time_ns)
{
	return time_ns != 0 && time_ns != UINT64_MAX;
}

/* Returns the time of a sample, or 0, and checks no more of it than that takes. */
PT_INLINE uint64_t pt_replay_scan_sample(struct pt_replay *replay,
					 const struct perf_event_header *record)
{
	const struct pt_id *id = pt_ids_find(&replay->metadata->ids, record);
	const uint64_t type = id ? id->layout.sample_type : 0;
	const size_t at = 1 + !!(type & PERF_SAMPLE_IDENTIFIER) + !!(type & PERF_SAMPLE_IP) +
			  !!(type & PERF_SAMPLE_TID);

	if ((type & PERF_SAMPLE_TIME) && at < record->size / 8) {
		uint64_t time_ns = ((const uint64_t *)(const void *)record)[at];

		if (pt_replay_time_is_known(time_ns))
			replay->scanned_ns = time_ns;
	} else if (id && !replay->scanned_ns) {
		replay->scanned_ns = 1; /* Without times, the recording starts here. */
	}
	return replay->scanned_ns;
}

/* Takes a record of the kernel's other than a sample. Returns 0 or -ENOMEM. */
int pt_replay_scan_sideband(struct pt_replay *replay, const struct perf_event_header *record);

/* Whether a record has a part to play after it has been scanned. */
static inline bool pt_replay_is_delivered(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_LOST ||
	       record->type == PT_RECORD_CALLCHAIN_DEFERRED;
}

/* Whether scanning such sideband gave it a time of its own, one step after the record before. */
bool pt_replay_is_untimed(const struct pt_replay *replay, const struct perf_event_header *record);

/* The rest use `sink`, and return 0 or its error. */
int pt_replay_deliver(struct pt_replay *replay, const struct perf_event_header *record);
int pt_replay_advance(struct pt_replay *replay, uint64_t time_ns);
int pt_replay_flush_sideband(struct pt_replay *replay, uint64_t time_ns);
