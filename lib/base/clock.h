#pragma once

#include <stdint.h>
#include <time.h>

#define PT_NS_PER_US UINT64_C(1000)
#define PT_NS_PER_MS UINT64_C(1000000)
#define PT_NS_PER_S UINT64_C(1000000000)

static inline uint64_t pt_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * PT_NS_PER_S + (uint64_t)now.tv_nsec;
}

/* The clock that live records carry. */
static inline uint64_t pt_now_ns(void)
{
	return pt_clock_ns(CLOCK_MONOTONIC);
}
