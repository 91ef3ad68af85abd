/* Points in time, as people and programs write them. */
#pragma once

#include "base/buf.h"

struct pt_instant {
	enum {
		PT_INSTANT_UNSET,
		PT_INSTANT_UNIX,
		PT_INSTANT_AGO
	} kind;
	uint64_t ms;
};

/* Reads RFC 3339, Unix seconds or milliseconds, `now` or `-2h`. Returns 0 or -EINVAL. */
int pt_instant_parse(const char *text, struct pt_instant *ret);

static inline uint64_t pt_instant_ms(const struct pt_instant *instant, uint64_t now_ms)
{
	return instant->kind == PT_INSTANT_AGO ? now_ms - pt_min(now_ms, instant->ms) : instant->ms;
}

/* Appends Unix milliseconds as RFC 3339, in UTC. */
void pt_instant_print(uint64_t ms, struct pt_buf *out);
