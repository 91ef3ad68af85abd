/* The live source's inside. live.c reads; live_setup.c decides what is open where. */
#pragma once

#include "source/feed.h"
#include "source/live.h"
#include "source/live_cgroups.h"
#include "source/live_cpu.h"
#include "source/live_family.h"
#include "source/live_scan.h"

#define PT_NO_SPEC SIZE_MAX

/* Where the event of the same index came from. */
struct pt_live_origin {
	size_t spec;		 /* Its index in the config in force, or PT_NO_SPEC. */
	char *source;		 /* NULL for the feed. */
	uint64_t branch_request; /* What its history holds depends on this too. */
	uint64_t cgroup;	 /* The ID that its cgroup had when it was last opened, or 0. */
};

struct pt_live {
	struct pt_source source;
	struct pt_opener *opener;
	bool one_command;	 /* Its events outlast a CPU's absence. */
	bool sifts;		 /* Some of them see other programs too. */
	struct pt_family family; /* If it sifts. */
	bool tolerant;
	bool stopped, drained;

	PT_VEC(struct pt_live_origin) origins;
	PT_VEC(struct pt_live_cpu) cpus;
	struct pt_cpus refused; /* Online, but it has failed to open since it came. */
	struct pt_ids ids;
	size_t ring_wanted, ring_size, ring_least;
	bool rings_short; /* They are smaller than wanted, which has yet to be said. */

	struct pt_sideband_queue queue;
	uint64_t handed_ns; /* Sideband has been handed over up to here. */
	struct pt_live_scan scan;
	struct pt_cgroup_view cgroups;
	int cgroup_watch; /* Or -1. */
	bool cgroups_stirred;
	uint64_t surveyed_ns, n_surveys;
	int wakeups; /* An epoll descriptor for the rings. */
	struct pt_feed *feed;
	uint32_t feed_event; /* Or PT_NO_EVENT. */
	struct pt_ring_scratch scratch;

	/* For the passes that are made while the opener is awaited. The next pump reports failure.
	 */
	struct pt_sink *sink;
	int failure;
	struct pt_error error;
};

static inline struct pt_live *pt_live_of(struct pt_source *source)
{
	return pt_container_of(source, struct pt_live, source);
}

/* Hands over all that the rings hold. Loss counters are read where a ring was full, or for all. */
int pt_live_pass(struct pt_live *live, bool count_all, struct pt_sink *sink, struct pt_error *err);

/* Has the rings read into `sink` whenever the opener is awaited, until it is called with NULL. */
void pt_live_read_meanwhile(struct pt_live *live, struct pt_sink *sink);
/* Makes a pass into that sink, if there is one, amid slow work. */
void pt_live_keep_up(struct pt_live *live);

/* Opens the config's events on the online CPUs, scans /proc and starts sampling. */
int pt_live_start(struct pt_live *live, struct pt_error *err);
/* Says it once. The usual limit is short for most who sample a command, and seldom does them harm,
 * so they hear of it only with the first drop. */
void pt_live_mention_short_rings(struct pt_live *live);
/* Opens anew the events whose cgroups have been made anew, as at a service's restart. */
void pt_live_follow_cgroups(struct pt_live *live, struct pt_sink *sink);
/* Leaves the CPUs that have gone offline and takes up those that have come. */
int pt_live_follow_cpus(struct pt_live *live, struct pt_sink *sink, struct pt_error *err);
