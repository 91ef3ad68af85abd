#include "softlbr/pace.h"

#include "base/clock.h"

#define INCOME_NS (100 * PT_NS_PER_US)
#define MIN_TICK_NS (200 * PT_NS_PER_US)
#define MAX_TICK_NS (20 * PT_NS_PER_MS)
#define FIRST_GUESS_NS (100 * PT_NS_PER_US)
#define MAX_SAVED_STOPS 8

/* The rest is for what we cannot time: the ticks, and a thread's waking up. */
#define SPENT_SHARE 0.8

void pt_pace_init(struct pt_pace *pace, double overhead, uint64_t seed)
{
	uint64_t tick_ns = pt_max(MIN_TICK_NS, pt_min(INCOME_NS / overhead, MAX_TICK_NS));

	*pace = (struct pt_pace){ .tick_ns = tick_ns,
				  .income_ns = tick_ns * overhead * SPENT_SHARE,
				  .usual_ns = FIRST_GUESS_NS };
	memcpy(pace->random, &seed, sizeof(pace->random));
}

bool pt_pace_tick(struct pt_pace *pace)
{
	if (pace->credit_ns < MAX_SAVED_STOPS * pace->usual_ns)
		pace->credit_ns += pace->income_ns;
	/* At a fixed threshold, one of two threads that tick in turn could get every stop. */
	return pace->credit_ns > pace->usual_ns * (1 + 4 * erand48(pace->random));
}

void pt_pace_spend(struct pt_pace *pace, uint64_t held_ns)
{
	pace->credit_ns -= held_ns;
	/* A rare long stop, as when we lose the CPU, is paid for but says little about the next. */
	pace->usual_ns += ((int64_t)pt_min(held_ns, 2 * pace->usual_ns) - pace->usual_ns) / 8;
}

void pt_pace_forgo(struct pt_pace *pace)
{
	pace->credit_ns -= pace->usual_ns;
}
