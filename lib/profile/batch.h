/* What the collector hands to the history: counts, with all that is needed to understand them. */
#pragma once

#include "base/pool.h"
#include "profile/calendar.h"
#include "profile/collector.h"

/* Row flags. */
#define PT_STACK_TRUNCATED 1 /* The unwinder did not reach the root. */
#define PT_STACK_SHED 2	     /* History has dropped its callers. */

/* What one event did over some time. */
struct pt_tally {
	uint64_t samples, weight, truncated, lost;
	uint64_t branches, branches_skipped, mispredicted;
	bool has_prediction, has_cycles;
};

void pt_tally_add(struct pt_tally *sum, const struct pt_tally *tally);

/* Who was sampled, by which event, in which window. Losses have a site with no task. */
struct pt_site {
	struct pt_site_key {
		uint64_t task_serial, cgroup_id, window, event;
	} key;
	uint32_t pid, tid;
	uint32_t comm, process, cgroup; /* In the batch's texts. */
	struct pt_tally tally;
};

/* A sum of samples. In a batch `who` indexes the sites and `stack` is in its pool; in history they
 * are a context and a node of the dictionary, and stack 0 means that it was evicted. */
struct pt_stack_count {
	struct pt_stack_key {
		uint32_t who, stack, flags;
	} key;
	uint64_t samples, weight;
};

#define PT_BRANCH_EVICTED 0x80 /* In `type`: only the objects are left of the frames. */

/* A sum of taken branches, and of the runs that followed them. */
struct pt_branch_count {
	struct pt_branch_key {
		pt_frame from, to, next;
		uint32_t who, type;
	} key;
	uint64_t count, mispredicted, cycles, run_cycles;
};

struct pt_member {
	uint32_t key;
};

typedef PT_TABLE(struct pt_member) pt_id_set;

/* The source and the reader at one moment. */
struct pt_report {
	bool live, finished;
	char host[65], warning[256];
	struct pt_source_totals totals;
	uint64_t window_ms, late, held;
	size_t tasks_bytes, held_bytes;
	PT_VEC(struct pt_event) events;
};

/* Fills `ret` with a copy whose events the caller must clear. */
int pt_report_copy(const struct pt_report *report, struct pt_report *ret);

struct pt_batch {
	struct pt_objects *objects;
	pt_id_set object_ids; /* Each holds a reference. */
	struct pt_pool texts;
	struct pt_pool stacks; /* Arrays of frames, leaf first. */
	PT_TABLE(struct pt_site) sites;
	PT_TABLE(struct pt_stack_count) stack_counts;
	PT_TABLE(struct pt_branch_count) branch_counts;

	struct pt_report report;
	bool whole;	      /* Every site is in window 0, which stands for all of them. */
	struct pt_era era;    /* One that begins with this batch, if `window_ms` is set. */
	uint64_t sealed_ms;   /* See pt_batch_sealed_ms. */
	uint64_t open_window; /* If it seals: the first window that it leaves open. */
	bool has_living;
	pt_id_set living; /* The IDs of all threads that were ever sampled and are still there. */
};

/* Keeps the frame's object for as long as the batch. Returns 0 or -ENOMEM. */
int pt_batch_hold(struct pt_batch *batch, pt_frame frame);
