#include "source/live_cpu.h"

#include <unistd.h>

#include "base/clock.h"
#include "opener/opener.h"

/* An automatic ring holds this long a stall of the reader, within bounds that leave room for bursts
 * of sideband and that keep a large machine's locked memory in check. */
#define SLACK_MS 200
#define AUTO_MIN_BYTES (256 * PT_KIB)
#define AUTO_MAX_BYTES (4 * PT_MIB)
#define AUTO_MAX_TOTAL_BYTES (256 * PT_MIB)

/* By this much, a wakeup's cost is lost in the work; the rest of a large ring is all slack. */
#define WATERMARK_MAX_BYTES (512 * PT_KIB)

int pt_tap_init(struct pt_tap *tap, const struct pt_opened *opened, uint32_t event,
		struct pt_ids *ids, struct pt_error *err)
{
	PT_AUTO_FD fd = opened->fd;
	uint64_t id = 0;

	int r = pt_sys_event_ioctl(fd, PERF_EVENT_IOC_ID, (unsigned long)&id);
	if (r < 0)
		return pt_fail(err, r, "cannot get an event's ID: %s", strerror(-r));
	if (pt_ids_add(ids, id, event, &opened->event.layout) < 0)
		return pt_fail_memory(err);
	*tap = (struct pt_tap){ .fd = PT_MOVE_FD(fd),
				.event = event,
				.id = id,
				.fresh = true,
				.waits_for_exec = opened->event.attr.enable_on_exec };
	return 0;
}

void pt_tap_close(struct pt_tap *tap, struct pt_ids *ids)
{
	pt_ids_remove(ids, tap->id);
	pt_close(&tap->fd);
}

static uint64_t gain(uint64_t now, uint64_t *seen)
{
	uint64_t before = *seen;

	*seen = pt_max(now, before);
	return *seen - before;
}

bool pt_tap_read(struct pt_tap *tap, struct pt_counter *ret)
{
	struct pt_counter now;

	if (pt_sys_event_read(tap->fd, &now) < 0)
		return false;
	*ret = (struct pt_counter){ .enabled_ns = gain(now.enabled_ns, &tap->seen.enabled_ns),
				    .running_ns = gain(now.running_ns, &tap->seen.running_ns),
				    .lost = gain(now.lost, &tap->seen.lost) };
	return true;
}

int pt_outlet_open(struct pt_outlet *outlet, struct pt_opener *opener, unsigned cpu, size_t size,
		   struct pt_ids *ids, struct pt_error *err)
{
	uint32_t watermark_bytes = pt_min(size / 2, WATERMARK_MAX_BYTES);
	struct pt_opened opened;

	int r = pt_opener_open_sideband(opener, cpu, watermark_bytes, &opened, err);
	if (r >= 0)
		r = pt_tap_init(&outlet->owner, &opened, PT_NO_EVENT, ids, err);
	if (r < 0)
		return r;

	r = pt_ring_map(&outlet->ring, outlet->owner.fd, size);
	outlet->sideband_at = outlet->ring.tail;
	if (r == 0)
		return 0;
	pt_tap_close(&outlet->owner, ids);
	if (r == -EPERM || r == -ENOMEM)
		return pt_fail(err, -ENOBUFS,
			       "cannot lock %zu KiB of memory for each CPU's ring; raise "
			       "LimitMEMLOCK=, ulimit -l or the sysctl kernel.perf_event_mlock_kb",
			       size / PT_KIB);
	return pt_fail(err, r, "cannot map the ring of CPU %u: %s", cpu, strerror(-r));
}

void pt_outlet_close(struct pt_outlet *outlet, struct pt_ids *ids)
{
	if (outlet->ring.control) {
		pt_ring_clear(&outlet->ring);
		pt_tap_close(&outlet->owner, ids);
	}
}

void pt_live_cpu_close(struct pt_live_cpu *cpu, struct pt_ids *ids)
{
	pt_for_each(tap, &cpu->taps)
		pt_tap_close(tap, ids);
	pt_vec_clear(&cpu->taps);
	pt_outlet_close(&cpu->outlet, ids);
	pt_outlet_close(&cpu->spare, ids);
}

/* At most, on one CPU. */
static uint64_t samples_per_s(const struct pt_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t events_per_s = 1000000; /* As fast as code can trap into the kernel. */

	if (attr->freq)
		return attr->sample_freq;
	if (event->timer)
		events_per_s = PT_NS_PER_S;
	else if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
		 attr->type != PERF_TYPE_BREAKPOINT && attr->sample_period >= 1000)
		events_per_s =
			4 * PT_NS_PER_S; /* A counter of the CPU's; a probe has no such period. */
	return events_per_s / pt_max(attr->sample_period, 1) + 1;
}

static uint64_t usual_record_bytes(const struct pt_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t words = 1 + __builtin_popcountll(attr->sample_type);

	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		words += 32;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		words += 3 * (event->branch_caps.depth ?: 32);
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		words += __builtin_popcountll(attr->sample_regs_user);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		words += attr->sample_stack_user / 8;
	return 8 * words;
}

void pt_ring_demand_add(struct pt_ring_demand *demand, const struct pt_event *event)
{
	if (event->state != PT_EVENT_RUNNING)
		return;

	uint64_t bytes = usual_record_bytes(event);
	demand->bytes_per_s += bytes * samples_per_s(event);
	if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		bytes += 8 * event->max_stack;
	demand->record_bytes = pt_max(demand->record_bytes, bytes);
}

size_t pt_ring_size_holding(uint64_t bytes)
{
	size_t size = getpagesize();

	while (size < bytes)
		size *= 2;
	return size;
}

size_t pt_ring_size_auto(const struct pt_ring_demand *demand, size_t n_cpus)
{
	size_t size =
		pt_ring_size_holding(pt_min(demand->bytes_per_s / 1000 * SLACK_MS, AUTO_MAX_BYTES));

	while (size * n_cpus > AUTO_MAX_TOTAL_BYTES)
		size /= 2;
	return pt_max(size, AUTO_MIN_BYTES);
}

size_t pt_ring_size_least(const struct pt_ring_demand *demand)
{
	/* With room for only one record, each that comes before the reader has woken is lost. */
	return pt_ring_size_holding(2 * demand->record_bytes);
}
