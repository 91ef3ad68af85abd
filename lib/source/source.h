/* Where records come from. Live rings and recordings differ only behind this interface.
 *
 * Sideband comes in time order, and runs ahead: before a sample is handed over, so is all the
 * sideband that precedes it, and perhaps much that follows. Whoever tracks processes therefore
 * keeps their past and looks a sample up by its time, and samples need neither sorting nor copying.
 *
 * One thread at a time may use a source. */
#pragma once

#include "base/vec.h"
#include "event/event.h"

/* Sideband that perftap makes up, around a scan of /proc. Both carry only a time. A thread that was
 * known before the scan began and is not mentioned in it is gone, though its EXIT was lost. */
#define PT_RECORD_SCAN_BEGIN 0x10000
#define PT_RECORD_SCAN_END 0x10001

/* A function that returns -errno ends the pump with it. Arguments are valid only during a call. */
struct pt_sink {
	int (*sideband)(struct pt_sink *sink, const struct pt_sideband *sideband);
	/* `event` indexes the source's events. `layout` is what the sample was decoded with. */
	int (*sample)(struct pt_sink *sink, uint32_t event, const struct pt_layout *layout,
		      const struct pt_sample *sample);
	/* Records were dropped at about that time. `event` may be PT_NO_EVENT. */
	int (*lost)(struct pt_sink *sink, uint32_t event, uint64_t time_ns, uint64_t count);
	/* Every sample from before that time has been handed over, but for stragglers. */
	int (*advance)(struct pt_sink *sink, uint64_t time_ns);
};

#define PT_NO_EVENT UINT32_MAX

/* Running totals. */
struct pt_source_totals {
	uint64_t lost_samples; /* The sum of LOST_SAMPLES records. */
	uint64_t malformed;    /* Records that were skipped: no known ID, or not their layout. */
	uint64_t ring_bytes;   /* Mapped now, on all CPUs. */
	uint64_t record_bytes; /* Read so far. */
	uint32_t cpus;	       /* Sampled now; 0 if unknown. */
};

struct pt_source {
	const struct pt_source_ops *ops;
	bool live;
	enum pt_arch arch;
	char host[65];	  /* Empty if unknown. */
	char release[65]; /* Of the kernel. */
	/* Added to a record's time, it gives nanoseconds since the Unix epoch. It is right before
	 * the first sample, and live it follows the wall clock's jumps. */
	int64_t wall_offset_ns;
	PT_VEC(struct pt_event) events; /* It only grows: an index is an event's ID for good. */
	struct pt_source_totals totals;
	double progress;   /* Of a recording, from 0 to 1; negative if unknown. */
	char warning[256]; /* Why the result may fall short, such as a truncated file; or empty. */
};

struct pt_source_ops {
	int (*pump)(struct pt_source *source, struct pt_sink *sink, uint64_t deadline_ns,
		    int wake_fd, struct pt_error *err);
	void (*stop)(struct pt_source *source);
	void (*free)(struct pt_source *source);
};

/* Hands over the next records. Live, it waits until a ring needs draining, `wake_fd` (or -1) is
 * readable or pt_now_ns() reaches the deadline, and then makes a full pass. A recording ignores the
 * deadline and gives a few milliseconds' work, and `wake_fd` ends its wait for a pipe.
 * Returns 1, or 0 once there will be no more, or -errno. */
static inline int pt_source_pump(struct pt_source *source, struct pt_sink *sink,
				 uint64_t deadline_ns, int wake_fd, struct pt_error *err)
{
	return source->ops->pump(source, sink, deadline_ns, wake_fd, err);
}

/* Ends the sampling or the reading. Pumping then hands over what is left, without waiting. */
static inline void pt_source_stop(struct pt_source *source)
{
	source->ops->stop(source);
}

static inline void pt_source_free(struct pt_source *source)
{
	if (source)
		source->ops->free(source);
}
PT_DEFINE_AUTO(pt_source);
