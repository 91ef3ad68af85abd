/* What every unit test includes. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/error.h"

/* Fails with the name of the table's row. */
#define check_row(name, condition)                                    \
	do {                                                          \
		if (!(condition))                                     \
			fail_msg("row \"%s\": %s", name, #condition); \
	} while (0)

/* A fresh seed, or $PERFTAP_SEED to repeat a run. */
static inline uint64_t test_seed(void)
{
	const char *text = getenv("PERFTAP_SEED");
	uint64_t seed = text ? strtoull(text, NULL, 10) : pt_now_ns();

	print_message("PERFTAP_SEED=%" PRIu64 "\n", seed);
	return seed;
}

/* The high halves of two steps of a linear congruential generator. */
static inline uint64_t test_random(uint64_t *state)
{
	uint64_t value = 0;

	for (int half = 0; half < 2; half++) {
		*state = *state * UINT64_C(6364136223846793005) + 1;
		value = value << 32 | *state >> 32;
	}
	return value;
}
