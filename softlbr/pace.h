/* Decides which ticks become stops, so that the stops keep within their share of CPU time. */
#pragma once

#include "base/util.h"

struct pt_pace {
	uint64_t tick_ns;  /* The CPU time between ticks. */
	int64_t income_ns; /* The stopped time that each tick earns. */
	int64_t credit_ns; /* Earned and not yet spent. */
	int64_t usual_ns;  /* A moving average of a stop's length. */
	unsigned short random[3];
};

/* `overhead` is a fraction. */
void pt_pace_init(struct pt_pace *pace, double overhead, uint64_t seed);
/* Counts a tick, and returns whether to stop its thread. */
bool pt_pace_tick(struct pt_pace *pace);
void pt_pace_spend(struct pt_pace *pace, uint64_t held_ns);
/* Gives up a stop that could not be made, lest other threads bear it. */
void pt_pace_forgo(struct pt_pace *pace);
