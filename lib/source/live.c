#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "source/live_state.h"

/* Counters and CPUs are surveyed at the first pass after this long: at each wakeup of an idle
 * reader with windows of a second, so that it needs no wakeup of its own. */
#define SURVEY_NS (900 * PT_NS_PER_MS)
#define MEANWHILE_NS (50 * PT_NS_PER_MS) /* Half of the shortest window. */
#define WAIT_MAX_NS (2 * PT_NS_PER_S)

/* The two clocks are slewed alike, so their difference changes only in jumps. */
static void follow_wall_clock(struct pt_source *source)
{
	int64_t before_ns = pt_now_ns(), wall_ns = pt_clock_ns(CLOCK_REALTIME);
	int64_t after_ns = pt_now_ns(), then_ns = wall_ns - source->wall_offset_ns;
	const int64_t leeway_ns = PT_NS_PER_MS;

	if (then_ns < before_ns - leeway_ns || then_ns > after_ns + leeway_ns)
		source->wall_offset_ns = wall_ns - after_ns;
}

static int take_sideband(struct pt_live *live, struct pt_live_cpu *cpu,
			 const struct perf_event_header *record)
{
	const struct pt_id *id = pt_ids_find(&live->ids, record);
	struct pt_sideband sideband;

	if (!id || pt_sideband_decode(&id->layout, record, &sideband) < 0) {
		live->source.totals.malformed++;
		return 0;
	}
	switch (sideband.type) {
	case PERF_RECORD_LOST: /* It sums all events, and the last drops never get one. */
		cpu->crowded = true;
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		live->source.totals.lost_samples += sideband.lost.count;
		return 0;
	case PERF_RECORD_THROTTLE:
		if (id->event != PT_NO_EVENT)
			live->source.events.items[id->event].throttled++;
		return 0;
	case PERF_RECORD_UNTHROTTLE:
		return 0;
	case PERF_RECORD_CGROUP:
		sideband.cgroup.path = pt_cgroup_view_path(&live->cgroups, sideband.cgroup.id,
							   sideband.cgroup.path);
		break;
	default:
		break;
	}
	if (live->sifts && pt_family_observe(&live->family, &sideband) < 0)
		return -ENOMEM;
	return pt_live_scan_observe(&live->scan, &sideband)
		       ?: pt_sideband_queue_push(&live->queue, &sideband);
}

static int read_sideband(struct pt_live *live, struct pt_live_cpu *cpu)
{
	const struct pt_ring *ring = &cpu->outlet.ring;
	uint64_t at = cpu->outlet.sideband_at, end = pt_ring_head(ring);
	int r = 0;

	while (at != end && r >= 0) {
		const struct perf_event_header *header = pt_ring_peek(ring, at, end);

		if (pt_unlikely(!header)) {
			live->scan.wanted = true;
			break;
		}
		at += header->size;
		if (header->type != PERF_RECORD_SAMPLE)
			r = take_sideband(live, cpu, pt_ring_record(ring, header, &live->scratch));
	}
	cpu->outlet.sideband_at = end;
	return r;
}

static bool is_wanted(const struct pt_live *live, uint32_t event, const struct pt_sample *sample)
{
	return !live->sifts || live->source.events.items[event].attr.inherit ||
	       pt_family_took(&live->family, sample);
}

static int read_samples(struct pt_live *live, struct pt_live_cpu *cpu, struct pt_sink *sink)
{
	struct pt_source_totals *totals = &live->source.totals;
	struct pt_ring *ring = &cpu->outlet.ring;
	uint64_t at = ring->tail, end = cpu->samples_end;
	int r = 0;

	while (at != end && r >= 0) {
		const struct perf_event_header *record = pt_ring_peek(ring, at, end);
		struct pt_sample sample;

		if (pt_unlikely(!record)) {
			totals->malformed++;
			break;
		}
		at += record->size;
		if (record->type != PERF_RECORD_SAMPLE)
			continue;

		record = pt_ring_record(ring, record, &live->scratch);
		const struct pt_id *id = pt_ids_find(&live->ids, record);
		if (pt_unlikely(!id || id->event == PT_NO_EVENT ||
				pt_sample_decode(&id->layout, record, &sample) < 0))
			totals->malformed++;
		else if (pt_likely(is_wanted(live, id->event, &sample)))
			r = sink->sample(sink, id->event, &id->layout, &sample);
	}
	totals->record_bytes += end - ring->tail;
	cpu->crowded |= pt_ring_release(ring, end);
	return r;
}

/* Adds a CPU's counters to the totals, and reports its losses. */
static int count(struct pt_live *live, struct pt_live_cpu *cpu, struct pt_sink *sink)
{
	struct pt_counter gained = { 0 };
	int r = 0;

	cpu->crowded = false;
	if (!pt_tap_read(&cpu->outlet.owner, &gained) || gained.enabled_ns)
		cpu->still = false;
	if (gained.lost) {
		live->scan.wanted = true;
		r = sink->lost(sink, PT_NO_EVENT, live->handed_ns, gained.lost);
	}
	pt_for_each(tap, &cpu->taps) {
		if (r < 0 || tap->fresh || !pt_tap_read(tap, &gained))
			continue;

		struct pt_event *event = &live->source.events.items[tap->event];
		event->lost += gained.lost;
		/* A command's event also counts as enabled while the command runs elsewhere. */
		if (!live->one_command) {
			event->enabled_ns += gained.enabled_ns;
			event->running_ns += gained.running_ns;
		}
		if (gained.lost) {
			pt_live_mention_short_rings(live);
			r = sink->lost(sink, tap->event, live->handed_ns, gained.lost);
		}
	}
	return r;
}

/* Every sample up to the first heads is older than the clock's reading, and all the sideband that
 * is older than that lies before the second heads, in whichever ring. So sideband alone is sorted,
 * and samples are read in place. */
static int pass(struct pt_live *live, bool count_all, struct pt_sink *sink)
{
	uint64_t complete_ns = pt_now_ns();
	int r = 0;

	follow_wall_clock(&live->source);
	pt_for_each(cpu, &live->cpus)
		cpu->samples_end = pt_ring_head(&cpu->outlet.ring);
	live->handed_ns = pt_now_ns();
	pt_for_each(cpu, &live->cpus)
		if ((r = read_sideband(live, cpu)) < 0)
			return r;

	r = pt_sideband_queue_flush(&live->queue, live->stopped ? UINT64_MAX : live->handed_ns,
				    sink);
	if (r < 0)
		return r;
	if (!live->queue.heap.count)
		pt_sideband_queue_clear(&live->queue); /* A scan made it large. */

	pt_for_each(cpu, &live->cpus) {
		r = read_samples(live, cpu, sink);
		if (r >= 0 && (cpu->crowded || count_all))
			r = count(live, cpu, sink);
		if (r < 0)
			return r;
	}
	r = live->feed ? pt_feed_deliver(live->feed, &live->source, live->handed_ns, sink) : 0;
	return r < 0 ? r : sink->advance(sink, complete_ns);
}

int pt_live_pass(struct pt_live *live, bool count_all, struct pt_sink *sink, struct pt_error *err)
{
	int r = pass(live, count_all, sink);

	if (r == -ENOMEM)
		return pt_fail_memory(err);
	return r < 0 ? pt_fail(err, r, "cannot count samples: %s", strerror(-r)) : 0;
}

static int wait_for_work(struct pt_live *live, uint64_t deadline_ns, int wake_fd,
			 struct pt_error *err)
{
	enum {
		WAKE,
		RINGS,
		FEED,
		CGROUPS,
		OPENER
	};
	struct pollfd waits[] = {
		[WAKE] = { wake_fd, POLLIN },
		[RINGS] = { live->wakeups, POLLIN },
		[FEED] = { live->feed ? pt_feed_fd(live->feed) : -1, POLLIN },
		[CGROUPS] = { live->cgroup_watch, POLLIN },
		[OPENER] = { pt_opener_scan_socket(live->opener), POLLIN },
	};
	uint64_t now_ns = pt_now_ns();
	uint64_t wait_ns = deadline_ns > now_ns ? pt_min(deadline_ns - now_ns, WAIT_MAX_NS) : 0;
	struct timespec timeout = { wait_ns / PT_NS_PER_S, wait_ns % PT_NS_PER_S };
	struct epoll_event woken[64];
	char news[4096];

	if (ppoll(waits, PT_COUNT(waits), &timeout, NULL) < 0 && errno != EINTR)
		return pt_fail(err, pt_errno(), "cannot wait for samples: %m");

	/* Looking at a ring clears its readiness, so this may name none. A pass reads them all. */
	while (waits[RINGS].revents &&
	       epoll_wait(live->wakeups, woken, PT_COUNT(woken), 0) == PT_COUNT(woken))
		continue;
	if (waits[FEED].revents)
		pt_feed_receive(live->feed);
	if (waits[CGROUPS].revents && read(live->cgroup_watch, news, sizeof(news)) > 0)
		live->cgroups_stirred = true;
	if (!waits[OPENER].revents)
		return 0;

	int r = pt_live_scan_take(&live->scan, live->opener, &live->queue, live->handed_ns, err);
	if (r < 0 && r != -EPIPE)
		pt_log(LOG_WARNING, "some names may be missing until /proc can be scanned: %s",
		       err->message);
	return r == -EPIPE ? r : 0;
}

void pt_live_keep_up(struct pt_live *live)
{
	if (live->sink && !live->failure)
		live->failure = pt_live_pass(live, false, live->sink, &live->error);
}

static void read_until_readable(void *context, int fd)
{
	struct pt_live *live = context;

	while (!live->failure && poll(&(struct pollfd){ fd, POLLIN }, 1, 0) <= 0) {
		live->failure = wait_for_work(live, pt_now_ns() + MEANWHILE_NS, fd, &live->error);
		pt_live_keep_up(live);
	}
}

void pt_live_read_meanwhile(struct pt_live *live, struct pt_sink *sink)
{
	live->sink = sink;
	pt_opener_set_waiter(live->opener, sink ? read_until_readable : NULL, live);
}

static int pump_last(struct pt_live *live, struct pt_sink *sink, struct pt_error *err)
{
	if (live->drained)
		return 0;
	if (live->feed)
		pt_feed_receive(live->feed);

	int r = pt_live_pass(live, true, sink, err);
	live->drained = !live->feed || pt_feed_is_drained(live->feed);
	return r ?: 1;
}

static int pump(struct pt_source *source, struct pt_sink *sink, uint64_t deadline_ns, int wake_fd,
		struct pt_error *err)
{
	struct pt_live *live = pt_live_of(source);

	if (live->failure)
		return pt_fail(err, live->failure, "%s", live->error.message);
	if (live->stopped)
		return pump_last(live, sink, err);

	int r = pt_live_scan_ask(&live->scan, live->opener, &live->queue, err);
	if (r == 0)
		r = wait_for_work(live, deadline_ns, wake_fd, err);
	if (r < 0)
		return r;

	bool survey = pt_now_ns() >= live->surveyed_ns + SURVEY_NS;
	r = pt_live_pass(live, survey, sink, err);
	pt_live_read_meanwhile(live, sink);
	if (r == 0 && survey && !live->one_command)
		r = pt_live_follow_cpus(live, sink, err);
	if (r == 0 && (survey || live->cgroups_stirred))
		pt_live_follow_cgroups(live, sink);
	pt_live_read_meanwhile(live, NULL);
	if (survey)
		live->surveyed_ns = pt_now_ns();
	return r ?: 1;
}

static void stop(struct pt_source *source)
{
	struct pt_live *live = pt_live_of(source);

	/* Sideband last, so that no sample lacks its mappings. */
	pt_for_each(cpu, &live->cpus)
		pt_for_each(tap, &cpu->taps)
			pt_tap_enable(tap, false);
	pt_for_each(cpu, &live->cpus)
		pt_tap_enable(&cpu->outlet.owner, false);
	if (live->feed)
		pt_feed_stop(live->feed);
	live->stopped = true;
}

static void release(struct pt_source *source)
{
	struct pt_live *live = pt_live_of(source);

	pt_for_each(cpu, &live->cpus)
		pt_live_cpu_close(cpu, &live->ids);
	pt_for_each(origin, &live->origins)
		free(origin->source);
	pt_vec_clear(&live->cpus);
	pt_vec_clear(&live->origins);
	pt_vec_clear(&source->events);
	pt_ids_clear(&live->ids);
	pt_sideband_queue_clear(&live->queue);
	pt_live_scan_clear(&live->scan);
	pt_feed_free(live->feed);
	pt_family_clear(&live->family);
	pt_close(&live->cgroup_watch);
	pt_close(&live->wakeups);
	free(live);
}

int pt_live_open(struct pt_opener *opener, bool tolerant, struct pt_source **ret,
		 struct pt_error *err)
{
	static const struct pt_source_ops ops = { .pump = pump, .stop = stop, .free = release };
	struct pt_live *live = calloc(1, sizeof(*live));
	struct utsname machine;

	if (!live)
		return pt_fail_memory(err);

	PT_AUTO(pt_source) source = &live->source;
	*source = (struct pt_source){
		.ops = &ops, .live = true, .arch = PT_ARCH_NATIVE, .progress = -1
	};
	if (uname(&machine) == 0) {
		snprintf(source->host, sizeof(source->host), "%s", machine.nodename);
		snprintf(source->release, sizeof(source->release), "%s", machine.release);
	}
	follow_wall_clock(source);
	live->opener = opener;
	live->one_command = pt_opener_target(opener) != -1;
	live->tolerant = tolerant;
	live->surveyed_ns = pt_now_ns();
	live->feed_event = PT_NO_EVENT;
	live->cgroup_watch = -1;
	live->wakeups = epoll_create1(EPOLL_CLOEXEC);
	if (live->wakeups < 0)
		return pt_fail(err, pt_errno(), "cannot make an epoll descriptor: %m");

	int r = pt_live_start(live, err);
	if (r < 0)
		return r;
	*ret = PT_MOVE(source);
	return 0;
}

int pt_live_set_feed(struct pt_source *source, int listen_fd, struct pt_error *err)
{
	struct pt_live *live = pt_live_of(source);
	bool first = live->feed_event == PT_NO_EVENT;
	uint32_t index = first ? source->events.count : live->feed_event;
	struct pt_feed *feed = NULL;

	if (pt_vec_reserve(&source->events, 1) < 0 || pt_vec_reserve(&live->origins, 1) < 0) {
		pt_close(&listen_fd);
		return pt_fail_memory(err);
	}
	if (listen_fd < 0 && first)
		return 0;
	int r = listen_fd < 0 ? 0 : pt_feed_new(listen_fd, index, &feed, err);
	if (r < 0)
		return r;

	if (first) {
		pt_feed_describe(&source->events.items[source->events.count++]);
		live->origins.items[live->origins.count++] = (struct pt_live_origin){ PT_NO_SPEC };
		live->feed_event = index;
	}
	pt_feed_free(live->feed);
	live->feed = feed;
	source->events.items[index].state = feed ? PT_EVENT_RUNNING : PT_EVENT_STOPPED;
	return 0;
}
