/* What makes an event take a sample: its `source`, taken apart. This asks nothing of the machine,
 * so a config that is right on one is right on all. */
#pragma once

#include <limits.h>

#include "base/error.h"

enum pt_trigger_kind {
	PT_TRIGGER_TIMER,
	PT_TRIGGER_SOFTWARE,
	PT_TRIGGER_TRACEPOINT,
	PT_TRIGGER_UPROBE,
	PT_TRIGGER_BREAKPOINT,
	/* The rest are counted by the CPU. */
	PT_TRIGGER_GENERIC,
	PT_TRIGGER_TAKEN_BRANCHES,
	PT_TRIGGER_RAW,
	PT_TRIGGER_LIBPFM,
};

struct pt_trigger {
	enum pt_trigger_kind kind;
	const char *known_as; /* Its usual spelling, if it is one of the fixed names. */
	uint32_t type;	      /* PERF_TYPE_*, where it is fixed. */
	uint64_t config;      /* Or a breakpoint's address. */
	uint32_t access;      /* A breakpoint's HW_BREAKPOINT_* bits. */
	bool kernel_only;     /* It never happens in user mode. */
	char scope[PATH_MAX]; /* A tracepoint's subsystem, or a uprobe's file. */
	const char *name;     /* The tracepoint, or the uprobe's symbol. Points into the source. */
};

/* Returns 0, or -EINVAL and what is valid. */
int pt_trigger_parse(const char *source, struct pt_trigger *ret, struct pt_error *err);

/* The usual name of a generic hardware or software event, or NULL. */
const char *pt_trigger_name(uint32_t type, uint64_t config);

static inline bool pt_trigger_is_hardware(const struct pt_trigger *trigger)
{
	return trigger->kind >= PT_TRIGGER_GENERIC;
}
