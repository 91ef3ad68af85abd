/* Holds a running thread still for a moment, in a way that it does not notice.
 * docs/softlbr.md explains the method and its limits. */
#pragma once

#include "base/error.h"
#include "softlbr/cpu.h"
#include "softlbr/status.h"

enum pt_stop_result {
	PT_STOP_DONE,
	PT_STOP_MISSED, /* It slept, ended, or took a signal of its own first. */
	PT_STOP_TRACED,
	PT_STOP_DENIED,
	PT_STOP_NO_SIGNAL, /* It catches, blocks or awaits each one that could stop it. */
	PT_STOP_NOT_64_BIT,
	PT_STOP_SPARED, /* Not tried, as an ignored signal was likely to come. */
	PT_STOP_RESULTS,
};

struct pt_stop {
	enum pt_stop_result result;
	uint64_t time_ns;  /* When it began. */
	uint64_t held_ns;  /* May be nonzero whatever the result. */
	bool stray_signal; /* One came for its whole process, which ignores it. */
};

/* Called on the tracing thread, with a copy of the registers. */
typedef void pt_stop_visitor(void *context, struct pt_cpu *cpu);

/* Fails with the reason if the process cannot be traced at all. */
int pt_stop_check(uint32_t pid, struct pt_error *err);

/* Stops the thread when it next runs its own code, visits it and lets it go.
 * SIGCHLD must be blocked, and not ignored, in all our threads. Fails only for our own faults. */
int pt_stop_visit(uint32_t tid, pt_stop_visitor *visit, void *context, struct pt_stop *ret,
		  struct pt_error *err);
