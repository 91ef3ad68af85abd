/* A failure is a code for the caller and a sentence for the user. Whoever handles it logs it, once.
 * -EINVAL means that the user asked wrongly: exit status 2, or HTTP 400. */
#pragma once

#include "base/util.h"

struct pt_error {
	char message[1024];
};

/* Stores the sentence, which may use %m and may quote `err->message`. Accepts a NULL `err`. */
void pt_error_set(struct pt_error *err, const char *format, ...) PT_PRINTF(2, 3);

/* Stores the sentence and yields `code`. A macro, so that analysers see the code pass through. */
#define pt_fail(err, code, ...)                 \
	({                                      \
		int failure_ = (code);          \
		pt_error_set(err, __VA_ARGS__); \
		failure_;                       \
	})

#define pt_fail_memory(err) pt_fail(err, -ENOMEM, "out of memory")

/* -errno after a failed call; never 0, which analysers cannot tell of errno itself. */
static inline int pt_errno(void)
{
	int code = -errno;
	return code < 0 ? code : -EIO;
}
