/* What /proc says of a thread's signals and tracer. */
#pragma once

#include "base/buf.h"

struct pt_status {
	uint64_t pid, tracer, threads;
	uint64_t pending, blocked, ignored, caught; /* Sets of signals. */
	uint64_t queue_room;			    /* For real-time signals. */
	bool halted;				    /* Stopped or dead. */
};

/* Both return 0 or -errno. */
int pt_status_read(uint32_t tid, struct pt_status *ret);
/* Appends one of the thread's own files in /proc. */
int pt_thread_file_read(uint32_t tid, const char *name, struct pt_buf *out);

static inline uint64_t pt_signal_bit(int number)
{
	return UINT64_C(1) << (number - 1);
}

/* Whether the signal would have no effect at all, were the thread not traced. */
bool pt_status_discards(const struct pt_status *status, int number);
