/* Turns ticks into stops, and stops into samples. */
#pragma once

#include "softlbr/output.h"
#include "softlbr/pace.h"
#include "softlbr/stop.h"

struct pt_sampler_totals {
	uint64_t cpu_ns, held_ns;
	uint64_t stops[PT_STOP_RESULTS], runs[PT_RUN_ENDS];
	uint32_t last_tids[PT_STOP_RESULTS]; /* The thread that last had each result. */
	uint64_t branches;
	uint64_t dropped; /* Runs that the daemon did not take. */
};

struct pt_sampler;

/* The watch, which ticks at the pace's period, and the output must outlive it. */
int pt_sampler_new(struct pt_watch *watch, struct pt_output *output, const struct pt_pace *pace,
		   size_t depth, struct pt_sampler **ret, struct pt_error *err);
void pt_sampler_free(struct pt_sampler *sampler);
PT_DEFINE_AUTO(pt_sampler);

/* Deals with the ticks so far. Returns whether more came meanwhile, or -errno. */
int pt_sampler_work(struct pt_sampler *sampler, struct pt_error *err);
const struct pt_sampler_totals *pt_sampler_totals(const struct pt_sampler *sampler);
