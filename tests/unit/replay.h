/* For tests of recordings: a sink that checks a source's promises, and a pipe to read from. */
#pragma once

#include <pthread.h>
#include <unistd.h>

#include "base/io.h"
#include "source/recording.h"
#include "tests/unit/unit.h"

struct observer {
	void (*on_sample)(struct observer *observer, uint32_t event,
			  const struct pt_sample *sample);
	void (*on_sideband)(struct observer *observer, const struct pt_sideband *sideband);
	struct pt_sink sink;
	uint64_t samples, lost, advances;
	uint64_t late_sideband, late_samples; /* Broken promises. */
	uint64_t sideband_ns, sample_ns, advanced_ns;
};

static int observe_sideband(struct pt_sink *sink, const struct pt_sideband *sideband)
{
	struct observer *observer = pt_container_of(sink, struct observer, sink);

	observer->late_sideband +=
		sideband->time_ns < pt_max(observer->sideband_ns, observer->sample_ns);
	observer->sideband_ns = sideband->time_ns;
	if (observer->on_sideband)
		observer->on_sideband(observer, sideband);
	return 0;
}

static int observe_sample(struct pt_sink *sink, uint32_t event, const struct pt_layout *layout,
			  const struct pt_sample *sample)
{
	struct observer *observer = pt_container_of(sink, struct observer, sink);

	observer->samples++;
	observer->late_samples += sample->time_ns < observer->advanced_ns;
	observer->sample_ns = pt_max(observer->sample_ns, sample->time_ns);
	if (observer->on_sample)
		observer->on_sample(observer, event, sample);
	return 0;
}

static int observe_lost(struct pt_sink *sink, uint32_t event, uint64_t time_ns, uint64_t count)
{
	pt_container_of(sink, struct observer, sink)->lost += count;
	return 0;
}

static int observe_advance(struct pt_sink *sink, uint64_t time_ns)
{
	struct observer *observer = pt_container_of(sink, struct observer, sink);

	assert_true(time_ns > observer->advanced_ns);
	observer->advanced_ns = time_ns;
	observer->advances++;
	return 0;
}

static inline struct pt_sink *observer_sink(struct observer *observer)
{
	observer->sink =
		(struct pt_sink){ observe_sideband, observe_sample, observe_lost, observe_advance };
	return &observer->sink;
}

/* Reads a recording to its end. `*ret` may be set on failure too. */
static inline int try_to_observe(const char *name, int fd, struct observer *observer,
				 struct pt_source **ret, struct pt_error *err)
{
	int r = pt_recording_open_fd(name, fd, ret, err) ?: 1;

	while (r > 0)
		r = pt_source_pump(*ret, observer_sink(observer), 0, -1, err);
	return r;
}

static inline struct pt_source *observe(const char *name, int fd, struct observer *observer)
{
	struct pt_source *source = NULL;
	struct pt_error err;

	if (try_to_observe(name, fd, observer, &source, &err) < 0)
		fail_msg("%s", err.message);
	return source;
}

struct feeder {
	const void *data;
	size_t size;
	int fds[2];
	pthread_t thread;
};

static void *feeder_run(void *context)
{
	struct feeder *feeder = context;

	pt_write_all(feeder->fds[1], feeder->data, feeder->size);
	pt_close(&feeder->fds[1]);
	return NULL;
}

/* Returns a pipe from which the bytes can be read. */
static inline int feeder_start(struct feeder *feeder, const void *data, size_t size)
{
	*feeder = (struct feeder){ data, size };
	assert_int_equal(pipe(feeder->fds), 0);
	assert_int_equal(pthread_create(&feeder->thread, NULL, feeder_run, feeder), 0);
	return feeder->fds[0];
}

static inline void feeder_end(struct feeder *feeder)
{
	PT_SCOPED(pt_buf) unread = { 0 };

	pt_read_all(feeder->fds[0], &unread);
	pt_close(&feeder->fds[0]);
	pthread_join(feeder->thread, NULL);
}
