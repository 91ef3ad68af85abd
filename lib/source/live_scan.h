/* Has the opener scan /proc while the reader goes on draining rings, and merges what it finds with
 * their sideband. All zeroes is no scan under way or wanted. */
#pragma once

#include "base/table.h"
#include "opener/opener.h"
#include "source/sideband_queue.h"

/* When the kernel last replaced a thread's name and its address space. */
struct pt_thread_change {
	uint32_t key; /* The thread. */
	uint64_t name_ns, space_ns;
};

struct pt_live_scan {
	bool wanted; /* Set it when sideband may have been missed. */
	bool under_way, asked;
	bool repeat_wanted, is_repeat;
	uint64_t began_ns, ended_ns, not_before_ns;
	unsigned new_cgroups;
	/* Since the piece that is being awaited was asked for. */
	PT_TABLE(struct pt_thread_change) changes;
};

/* Makes a whole scan, unless the opener gets stuck: then the rest comes later. */
int pt_live_scan_now(struct pt_live_scan *scan, struct pt_opener *opener,
		     struct pt_sideband_queue *queue, struct pt_error *err);

/* Asks for the next piece, if one is due. */
int pt_live_scan_ask(struct pt_live_scan *scan, struct pt_opener *opener,
		     struct pt_sideband_queue *queue, struct pt_error *err);

/* Queues the piece that has come, at times no earlier than `handed_ns`. A scan that fails is
 * made again later. */
int pt_live_scan_take(struct pt_live_scan *scan, struct pt_opener *opener,
		      struct pt_sideband_queue *queue, uint64_t handed_ns, struct pt_error *err);

/* Must see all the sideband of the rings. Returns 0 or -ENOMEM. */
int pt_live_scan_observe(struct pt_live_scan *scan, const struct pt_sideband *sideband);

void pt_live_scan_clear(struct pt_live_scan *scan);
