/* Messages for the operator, from any thread. They go to standard error unless a writer is set.
 * A message is made printable first, and each call site is limited to a burst a minute. */
#pragma once

#include <syslog.h> /* For its priorities. */

#include "base/util.h"

struct pt_log_site {
	const char *file, *function;
	int line;
	unsigned burst, suppressed;
	uint64_t since_ns;
};

typedef void pt_log_writer(int priority, const struct pt_log_site *site, const char *message);

/* Call before starting threads. */
void pt_log_set_writer(pt_log_writer *writer);

#define pt_log(priority, ...)                                             \
	do {                                                              \
		static struct pt_log_site site_ = { .file = __FILE__,     \
						    .function = __func__, \
						    .line = __LINE__ };   \
		pt_log_at(&site_, priority, __VA_ARGS__);                 \
	} while (0)

void pt_log_at(struct pt_log_site *site, int priority, const char *format, ...) PT_PRINTF(3, 4);
