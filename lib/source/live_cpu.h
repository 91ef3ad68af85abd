/* One CPU of the live source: its ring, and the events that write to it. */
#pragma once

#include "event/open.h"
#include "perf/ids.h"
#include "perf/ring.h"
#include "perf/sys.h"
#include "source/source.h"

/* One event on one CPU. */
struct pt_tap {
	int fd;
	uint32_t event; /* PT_NO_EVENT for sideband. */
	uint64_t id;
	struct pt_counter seen; /* What has been added to the totals. */
	bool fresh;		/* It is not enabled yet. */
	bool ended;		/* It is disabled, and about to be closed. */
	bool waits_for_exec;	/* Its command's exec enables it. */
};

/* A ring, and the dummy event that owns it. The owner is open exactly if the ring is mapped. */
struct pt_outlet {
	struct pt_tap owner;
	struct pt_ring ring;
	uint64_t sideband_at; /* Sideband is read ahead of samples, and has been up to here. */
};

struct pt_live_cpu {
	unsigned number;
	struct pt_outlet outlet;
	struct pt_outlet spare; /* Only while rings are being replaced. */
	PT_VEC(struct pt_tap) taps;
	uint64_t samples_end; /* Of this pass. */
	bool crowded;	      /* Records may have been dropped since the counters were read. */
	bool still;	      /* Its events' clocks have not moved since the last survey. */
	bool gone;	      /* It has been offline, which ends its events for good. */
};

/* Takes over the descriptor, also on failure, and makes the event's ID known. */
int pt_tap_init(struct pt_tap *tap, const struct pt_opened *opened, uint32_t event,
		struct pt_ids *ids, struct pt_error *err);
void pt_tap_close(struct pt_tap *tap, struct pt_ids *ids);
/* What its counters have gained since the last call. False if they cannot be read. */
bool pt_tap_read(struct pt_tap *tap, struct pt_counter *ret);

static inline int pt_tap_enable(const struct pt_tap *tap, bool on)
{
	return pt_sys_event_ioctl(tap->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct pt_opener;

/* Leaves it disabled. -ENOBUFS is for a ring beyond the limit on locked memory. */
int pt_outlet_open(struct pt_outlet *outlet, struct pt_opener *opener, unsigned cpu, size_t size,
		   struct pt_ids *ids, struct pt_error *err);
void pt_outlet_close(struct pt_outlet *outlet, struct pt_ids *ids);

void pt_live_cpu_close(struct pt_live_cpu *cpu, struct pt_ids *ids);

/* What some events ask of each ring. All zeroes is nothing. */
struct pt_ring_demand {
	uint64_t bytes_per_s, record_bytes;
};

void pt_ring_demand_add(struct pt_ring_demand *demand, const struct pt_event *event);
/* The size that `ring-size = auto` stands for, and the least in which the events work at all. */
size_t pt_ring_size_auto(const struct pt_ring_demand *demand, size_t n_cpus);
size_t pt_ring_size_least(const struct pt_ring_demand *demand);
/* The smallest size that a ring can have and that holds so many bytes. */
size_t pt_ring_size_holding(uint64_t bytes);
