/* Starting is a reload from an empty config. All that can be refused is opened first, disabled, and
 * only then does anything change. */
#include <stdio.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "source/live_state.h"

#define ONLINE_PATH "/sys/devices/system/cpu/online"
#define SURVEYS_BETWEEN_RETRIES 16

/* What becomes of one spec of a new config. */
struct change {
	uint32_t index; /* Among the source's events. */
	bool stays_open;
	struct pt_event event;
	char *source; /* For its origin, if the index is new. */
	uint64_t cgroup;
};

struct changes {
	const struct pt_config *config;
	struct change *items; /* One for each of its specs. */
	size_t count;
};

static void changes_clear(struct changes *changes)
{
	pt_for_each(change, changes)
		free(change->source);
	free(changes->items);
}

static int read_online(struct pt_cpus *ret, struct pt_error *err)
{
	PT_SCOPED(pt_buf) text = { 0 };

	int r = pt_sys_read(ONLINE_PATH, &text);
	if (r >= 0)
		r = pt_cpus_parse(pt_buf_text(&text), ret);
	if (r < 0)
		return pt_fail(err, -EIO, "cannot read " ONLINE_PATH ": %s; mount /sys",
			       strerror(-r));
	return 0;
}

static void update_totals(struct pt_live *live)
{
	live->source.totals.cpus = live->cpus.count;
	live->source.totals.ring_bytes = 0;
	pt_for_each(cpu, &live->cpus)
		live->source.totals.ring_bytes += cpu->outlet.ring.size;
}

static void remove_gone_cpus(struct pt_live *live)
{
	size_t kept = 0;

	pt_for_each(cpu, &live->cpus) {
		if (cpu->gone)
			pt_live_cpu_close(cpu, &live->ids);
		else
			live->cpus.items[kept++] = *cpu;
	}
	live->cpus.count = kept;
	update_totals(live);
}

/* Marks an event's taps: those that are fresh, or those that are not. */
static void end_taps(struct pt_live *live, uint32_t event, bool fresh)
{
	pt_for_each(cpu, &live->cpus)
		pt_for_each(tap, &cpu->taps)
			tap->ended |= tap->event == event && tap->fresh == fresh;
}

/* To close a probe takes the kernel tens of milliseconds, on each CPU. */
static void close_ended_taps(struct pt_live *live)
{
	pt_for_each(cpu, &live->cpus) {
		size_t kept = 0, count = cpu->taps.count;

		pt_for_each(tap, &cpu->taps) {
			if (tap->ended)
				pt_tap_close(tap, &live->ids);
			else
				cpu->taps.items[kept++] = *tap;
		}
		cpu->taps.count = kept;
		if (kept < count)
			pt_live_keep_up(live);
	}
}

/* Returns as pt_plan_open does. */
static int open_tap(struct pt_live *live, struct pt_live_cpu *cpu, size_t spec, uint32_t event,
		    struct pt_opened *opened, struct pt_error *err)
{
	struct pt_tap tap;

	int r = pt_opener_open_event(live->opener, spec, cpu->number, opened, err);
	if (r <= 0)
		return r;
	r = pt_tap_init(&tap, opened, event, &live->ids, err);
	if (r < 0)
		return r;
	if (pt_vec_push(&cpu->taps, tap) < 0) {
		pt_tap_close(&tap, &live->ids);
		return pt_fail_memory(err);
	}
	return 1;
}

static int direct(const struct pt_tap *tap, const struct pt_outlet *outlet, struct pt_error *err)
{
	int r = pt_sys_event_ioctl(tap->fd, PERF_EVENT_IOC_SET_OUTPUT, outlet->owner.fd);
	return r < 0 ? pt_fail(err, -EIO, "cannot direct an event to its ring: %s", strerror(-r))
		     : 0;
}

static int direct_fresh_taps(struct pt_live_cpu *cpu, struct pt_error *err)
{
	int r = 0;

	pt_for_each(tap, &cpu->taps)
		if (tap->fresh && r == 0)
			r = direct(tap, &cpu->outlet, err);
	return r;
}

static void enable(struct pt_tap *tap)
{
	int r = tap->fresh && !tap->waits_for_exec ? pt_tap_enable(tap, true) : 0;

	if (r < 0)
		pt_log(LOG_WARNING, "cannot enable an event: %s", strerror(-r));
	tap->fresh = false;
}

/* The new ones first, so that they miss as little as can be. */
static void switch_taps(struct pt_live *live)
{
	pt_for_each(cpu, &live->cpus)
		pt_for_each(tap, &cpu->taps)
			if (!tap->ended)
				enable(tap);
	close_ended_taps(live);
}

/* On every CPU or on none. */
static int open_event(struct pt_live *live, const struct pt_spec *spec, size_t spec_index,
		      struct change *change, struct pt_error *err)
{
	struct pt_opened opened = { .fd = -1 };
	size_t n_open = 0;
	int r = 0;

	pt_for_each(cpu, &live->cpus) {
		r = cpu->gone ? 0 : open_tap(live, cpu, spec_index, change->index, &opened, err);
		if (r > 0 && !n_open++)
			change->event = opened.event;
		if (r == -ENODEV) {
			cpu->gone = true;
			r = 0;
		}
		if (r < 0)
			break;
	}
	if (r >= 0 && n_open)
		return 0;

	end_taps(live, change->index, true);
	close_ended_taps(live);
	struct pt_event *event = &change->event;
	*event = opened.event;
	snprintf(event->name, sizeof(event->name), "%s", spec->name);
	if (r >= 0) {
		snprintf(event->reason, sizeof(event->reason),
			 "none of its CPUs is online; compare cpus= with " ONLINE_PATH);
		r = pt_fail(err, -ENODEV, "event %s: %s", spec->name, event->reason);
	} else if (event->state != PT_EVENT_UNAVAILABLE) {
		return r; /* The failure is ours, not the event's. */
	}
	event->state = PT_EVENT_UNAVAILABLE;
	return spec->optional || live->tolerant ? 0 : r;
}

static size_t find_event(const struct pt_live *live, const struct pt_spec *spec)
{
	for (size_t i = 0; i < live->origins.count; i++) {
		const struct pt_live_origin *origin = &live->origins.items[i];

		if (origin->source && pt_streq(origin->source, spec->source) &&
		    origin->branch_request == pt_spec_branch_request(spec) &&
		    pt_streq(live->source.events.items[i].name, spec->name))
			return i;
	}
	return SIZE_MAX;
}

/* The ID of the spec's cgroup, or 0. */
static uint64_t watch_cgroup(struct pt_live *live, const struct pt_spec *spec)
{
	return spec->cgroup[0] ? pt_cgroup_watch(&live->cgroup_watch, spec->cgroup) : 0;
}

/* One that has gone leaves nothing to sample until it is back. */
static bool is_new_cgroup(const struct pt_live_origin *origin, uint64_t id)
{
	return id && id != origin->cgroup;
}

static bool can_stay(struct pt_live *live, const struct pt_config *config,
		     const struct pt_spec *spec, const struct change *change)
{
	const struct pt_live_origin *origin = &live->origins.items[change->index];
	const struct pt_config *old = pt_opener_config(live->opener);

	if (is_new_cgroup(origin, change->cgroup))
		return false;
	return config == old || (change->event.state == PT_EVENT_RUNNING &&
				 pt_same_spec(spec, &old->events[origin->spec]) &&
				 !pt_opener_is_outdated(live->opener, origin->spec));
}

static int open_changes(struct pt_live *live, const struct pt_config *config, struct changes *ret,
			struct pt_error *err)
{
	size_t n_indexes = live->source.events.count;

	*ret = (struct changes){ config, calloc(config->n_events + 1, sizeof(*ret->items)) };
	if (!ret->items || pt_vec_reserve(&live->source.events, config->n_events) < 0 ||
	    pt_vec_reserve(&live->origins, config->n_events) < 0)
		return pt_fail_memory(err);

	for (size_t i = 0; i < config->n_events; i++) {
		const struct pt_spec *spec = &config->events[i];
		struct change *change = &ret->items[ret->count++];
		size_t known = find_event(live, spec);

		change->index = known == SIZE_MAX ? n_indexes++ : known;
		change->cgroup = watch_cgroup(live, spec);
		if (known == SIZE_MAX) {
			if (!(change->source = strdup(spec->source)))
				return pt_fail_memory(err);
		} else {
			change->event = live->source.events.items[known];
			change->stays_open = can_stay(live, config, spec, change);
		}
		int r = change->stays_open ? 0 : open_event(live, spec, i, change, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static int open_outlet(struct pt_live *live, struct pt_outlet *outlet, unsigned cpu, size_t size,
		       struct pt_error *err)
{
	/* By edge, as the ring of a command that has ended stays ready for ever. */
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	int r = pt_outlet_open(outlet, live->opener, cpu, size, &live->ids, err);
	if (r == 0 && epoll_ctl(live->wakeups, EPOLL_CTL_ADD, outlet->owner.fd, &edge) < 0)
		return pt_fail(err, pt_errno(), "cannot watch the ring of CPU %u: %m", cpu);
	return r;
}

static void close_spares(struct pt_live *live)
{
	pt_for_each(cpu, &live->cpus)
		pt_outlet_close(&cpu->spare, &live->ids);
}

/* Gives all CPUs spare rings of one size: the largest within the bounds that can be locked. */
static int open_spares(struct pt_live *live, size_t *size, size_t least, struct pt_error *err)
{
	for (;; *size /= 2) {
		int r = 0;

		pt_for_each(cpu, &live->cpus) {
			if (r == 0 && !cpu->gone)
				r = open_outlet(live, &cpu->spare, cpu->number, *size, err);
			if (r == -ENODEV) {
				cpu->gone = true;
				r = 0;
			}
		}
		if (r < 0)
			close_spares(live);
		if (r != -ENOBUFS || *size / 2 < least)
			return r;
	}
}

struct ring_sizes {
	size_t wanted, least, size;
};

/* Opens spare rings, unless those in use will do. */
static int prepare_rings(struct pt_live *live, struct changes *changes, struct ring_sizes *ret,
			 struct pt_error *err)
{
	uint64_t configured = changes->config->ring_bytes;
	struct pt_ring_demand demand = { 0 };

	pt_for_each(change, changes)
		pt_ring_demand_add(&demand, &change->event);
	ret->least = pt_ring_size_least(&demand);
	ret->wanted = configured ? pt_ring_size_holding(configured)
				 : pt_max(pt_ring_size_auto(&demand, live->cpus.count), ret->least);
	if (ret->wanted < ret->least)
		return pt_fail(err, -EINVAL,
			       "ring-size is too small for the events' records; use auto or at "
			       "least %zuK, or lower stack-size",
			       ret->least / PT_KIB);

	ret->size = live->ring_size;
	bool usable = live->ring_size >= ret->least;
	if (usable && (ret->wanted == live->ring_wanted || ret->wanted == live->ring_size))
		return 0;

	size_t size = ret->wanted;
	int r = open_spares(live, &size, usable ? pt_min(2 * live->ring_size, size) : ret->least,
			    err);
	if (r == 0)
		ret->size = size;
	else if (r != -ENOBUFS || !usable)
		return r;
	live->rings_short = ret->size < ret->wanted;
	return 0;
}

void pt_live_mention_short_rings(struct pt_live *live)
{
	/* A reload holds the old rings and the new together. */
	size_t enough = (2 * live->ring_wanted + 64 * PT_KIB) * live->cpus.count;

	if (live->rings_short)
		pt_log(LOG_WARNING,
		       "locked memory is short, so each CPU's ring has %zu KiB instead of %zu and "
		       "may drop samples; raise LimitMEMLOCK= or ulimit -l to %zu KiB",
		       live->ring_size / PT_KIB, live->ring_wanted / PT_KIB, enough / PT_KIB);
	live->rings_short = false;
}

static bool stays_open(struct changes *changes, uint32_t event)
{
	pt_for_each(change, changes)
		if (change->index == event)
			return change->stays_open;
	return false;
}

/* Moves the events that go on to the spare rings. Those in use are then to be drained. */
static int divert_to_spares(struct pt_live *live, struct changes *changes, struct pt_error *err)
{
	int r = 0;

	pt_for_each(cpu, &live->cpus) {
		if (!cpu->spare.ring.control)
			continue;
		/* A scan makes up for a gap in sideband, but nothing undoes a repeated FORK. */
		if (cpu->outlet.ring.control) {
			pt_tap_enable(&cpu->outlet.owner, false);
			live->scan.wanted = true;
		}
		enable(&cpu->spare.owner);
		pt_for_each(tap, &cpu->taps)
			if (stays_open(changes, tap->event) && r == 0)
				r = direct(tap, &cpu->spare, err);
	}
	return r;
}

static void adopt_spares(struct pt_live *live, const struct ring_sizes *sizes)
{
	pt_for_each(cpu, &live->cpus) {
		if (cpu->spare.ring.control) {
			pt_outlet_close(&cpu->outlet, &live->ids);
			cpu->outlet = cpu->spare;
			cpu->spare = (struct pt_outlet){ 0 };
			cpu->still = false;
		}
	}
	live->ring_wanted = sizes->wanted;
	live->ring_least = sizes->least;
	live->ring_size = sizes->size;
}

/* Hands over the last of the events that end, and of the rings that do. */
static int retire(struct pt_live *live, struct changes *changes, struct pt_sink *sink,
		  struct pt_error *err)
{
	pt_for_each(cpu, &live->cpus)
		pt_for_each(tap, &cpu->taps)
			if (!tap->fresh && !stays_open(changes, tap->event))
				pt_tap_enable(tap, false);

	int r = pt_live_pass(live, true, sink, err);
	for (uint32_t i = 0; i < live->origins.count; i++) {
		if (live->origins.items[i].source && !stays_open(changes, i)) {
			end_taps(live, i, false);
			live->origins.items[i].spec = PT_NO_SPEC;
			live->source.events.items[i].state = PT_EVENT_STOPPED;
		}
	}
	return r;
}

static void publish(struct pt_live *live, struct changes *changes)
{
	pt_for_each(change, changes) {
		struct pt_live_origin *origin = &live->origins.items[change->index];
		struct pt_event *event = &live->source.events.items[change->index];

		if (change->source) {
			origin->source = PT_MOVE(change->source);
			live->origins.count = ++live->source.events.count;
		} else {
			change->event.lost = event->lost;
			change->event.throttled = event->throttled;
			change->event.enabled_ns = event->enabled_ns;
			change->event.running_ns = event->running_ns;
		}
		*event = change->event;
		origin->spec = change - changes->items;
		origin->branch_request =
			pt_spec_branch_request(&changes->config->events[origin->spec]);
		origin->cgroup = change->cgroup;
		live->sifts |= live->one_command && !event->attr.inherit;
	}
}

/* Sets `*changed` once there is no way back. Leaves the rest to switch_taps. */
static int apply(struct pt_live *live, const struct pt_config *config, struct pt_sink *sink,
		 bool *changed, struct pt_error *err)
{
	PT_SCOPED(changes) changes = { 0 };
	struct ring_sizes sizes = { 0 };

	int r = open_changes(live, config, &changes, err)
			?: prepare_rings(live, &changes, &sizes, err);
	if (r < 0) {
		pt_for_each(change, &changes)
			end_taps(live, change->index, true);
		return r;
	}

	*changed = true;
	r = divert_to_spares(live, &changes, err);
	if (sink) {
		int retired = retire(live, &changes, sink, err);
		r = r ?: retired;
	}
	adopt_spares(live, &sizes);
	remove_gone_cpus(live);
	publish(live, &changes);
	if (!live->one_command)
		pt_live_mention_short_rings(live);
	pt_for_each(cpu, &live->cpus)
		r = r ?: direct_fresh_taps(cpu, err);
	return r;
}

int pt_live_start(struct pt_live *live, struct pt_error *err)
{
	struct pt_cpus online;
	bool changed;

	int r = read_online(&online, err);
	for (unsigned i = 0; r == 0 && i < PT_MAX_CPUS; i++)
		if (pt_cpus_has(&online, i) &&
		    pt_vec_push(&live->cpus, (struct pt_live_cpu){ .number = i }) < 0)
			r = pt_fail_memory(err);
	if (r == 0)
		r = apply(live, pt_opener_config(live->opener), NULL, &changed, err);
	if (r == 0)
		r = pt_live_scan_now(&live->scan, live->opener, &live->queue, err);
	if (r == 0)
		switch_taps(live);
	return r;
}

int pt_live_reload(struct pt_source *source, struct pt_sink *sink, struct pt_error *err)
{
	struct pt_live *live = pt_live_of(source);
	const struct pt_config *config;
	bool changed = false;

	if (live->stopped || live->one_command)
		return pt_fail(err, -EBUSY, "too late to read the config again");
	pt_live_read_meanwhile(live, sink);
	int r = pt_opener_draft(live->opener, &config, err);
	if (r == 0) {
		r = apply(live, config, sink, &changed, err);
		switch_taps(live);
		pt_opener_settle(live->opener, changed);
	}
	pt_live_read_meanwhile(live, NULL);
	return r;
}

void pt_live_follow_cgroups(struct pt_live *live, struct pt_sink *sink)
{
	const struct pt_config *config = pt_opener_config(live->opener);
	bool any_new = false, changed;
	struct pt_error err;

	live->cgroups_stirred = false;
	pt_for_each(origin, &live->origins)
		if (origin->spec != PT_NO_SPEC && !live->one_command)
			any_new |= is_new_cgroup(origin,
						 watch_cgroup(live, &config->events[origin->spec]));
	if (!any_new)
		return;
	if (apply(live, config, sink, &changed, &err) < 0)
		pt_log(LOG_WARNING, "a cgroup was made anew, and is not sampled yet: %s",
		       err.message);
	switch_taps(live);
}

/* An event that one CPU refuses goes on without it. */
static int open_cpu(struct pt_live *live, struct pt_live_cpu *cpu, struct pt_error *err)
{
	int r = -ENOBUFS;

	for (size_t size = live->ring_size; r == -ENOBUFS && size >= live->ring_least; size /= 2)
		r = open_outlet(live, &cpu->outlet, cpu->number, size, err);

	for (uint32_t i = 0; r >= 0 && i < live->origins.count; i++) {
		size_t spec = live->origins.items[i].spec;
		struct pt_opened opened;

		if (spec == PT_NO_SPEC || live->source.events.items[i].state != PT_EVENT_RUNNING)
			continue;
		r = open_tap(live, cpu, spec, i, &opened, err);
		if (r < 0 && r != -ENODEV && opened.event.state == PT_EVENT_UNAVAILABLE) {
			pt_log(LOG_WARNING, "CPU %u goes without %s", cpu->number, err->message);
			r = 0;
		}
	}
	return r < 0 ? r : direct_fresh_taps(cpu, err);
}

static void add_cpu(struct pt_live *live, unsigned number)
{
	struct pt_live_cpu cpu = { .number = number };
	struct pt_error err;

	int r = open_cpu(live, &cpu, &err);
	if (r == 0 && pt_vec_push(&live->cpus, cpu) < 0)
		r = pt_fail_memory(&err);
	if (r == 0) {
		enable(&live->cpus.items[live->cpus.count - 1].outlet.owner);
		live->scan.wanted = true; /* Programs ran there before we came. */
		pt_log(LOG_INFO, "CPU %u is online, and is now sampled", number);
		return;
	}
	pt_live_cpu_close(&cpu, &live->ids);
	if (r != -ENODEV && !pt_cpus_has(&live->refused, number)) {
		pt_log(LOG_WARNING, "CPU %u is online, but is not sampled: %s", number,
		       err.message);
		live->refused.bits[number / 64] |= UINT64_C(1) << (number % 64);
	}
}

int pt_live_follow_cpus(struct pt_live *live, struct pt_sink *sink, struct pt_error *err)
{
	struct pt_cpus online;
	bool any_gone = false;

	/* It can fail for want of a descriptor, which is no reason to stop sampling. */
	if (read_online(&online, NULL) < 0)
		return 0;
	pt_for_each(cpu, &live->cpus) {
		/* One that left and came back unseen shows only by its clocks. */
		cpu->gone |= cpu->still || !pt_cpus_has(&online, cpu->number);
		cpu->still = true;
		any_gone |= cpu->gone;
		if (cpu->gone)
			pt_log(LOG_INFO, "CPU %u went offline", cpu->number);
	}
	int r = any_gone ? pt_live_pass(live, true, sink, err) : 0;
	if (r < 0)
		return r;
	remove_gone_cpus(live);

	struct pt_cpus missing = online;
	pt_for_each(cpu, &live->cpus)
		missing.bits[cpu->number / 64] &= ~(UINT64_C(1) << (cpu->number % 64));
	bool retry = ++live->n_surveys % SURVEYS_BETWEEN_RETRIES == 0;
	for (unsigned word = 0; word < PT_COUNT(missing.bits); word++) {
		uint64_t refused = live->refused.bits[word] &= missing.bits[word];

		for (uint64_t bits = missing.bits[word] & ~(retry ? 0 : refused); bits;
		     bits &= bits - 1)
			add_cpu(live, 64 * word + __builtin_ctzll(bits));
	}
	switch_taps(live);
	update_totals(live);
	return 0;
}
