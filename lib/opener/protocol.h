/* What passes between the opener and its parent. Both are of one build, so structs go as they are.
 * Each service has a socket and a thread of its own: reading a file, or even a process's list of
 * mappings, can hang with its file system. */
#pragma once

#include "event/event.h"

#define PT_OPENER_PROGRAM "perftap-opener"

/* In the order of the opener's descriptors. */
enum pt_opener_socket {
	PT_OPENER_EVENTS,
	PT_OPENER_SCAN,
	PT_OPENER_FILES,
	PT_OPENER_SOCKETS,
};

enum pt_opener_verb {
	/* On the events socket. */
	PT_OPENER_LOAD, /* Reads the config as a draft. The descriptor holds it. */
	PT_OPENER_COMMIT,
	PT_OPENER_ABORT,
	PT_OPENER_OPEN_EVENT,	 /* `argument` indexes the draft's events, or else the config's. */
	PT_OPENER_OPEN_SIDEBAND, /* `argument` is the watermark. */
	PT_OPENER_IS_OUTDATED,	 /* `argument` indexes the config's events. */

	/* On the scan socket. The descriptor holds records; the result is 1 while more follow. */
	PT_OPENER_SCAN_START,
	PT_OPENER_SCAN_MORE,
};

struct pt_opener_request {
	uint32_t verb, cpu, argument;
};

struct pt_opener_reply {
	int32_t result;
	struct pt_error error;
	struct pt_event event;
};

/* Of a scan's records. */
static const struct pt_layout pt_scan_layout = { .sample_type = PERF_SAMPLE_TIME,
						 .sample_id_all = true };

/* A config travels without its unused specs. */
static inline size_t pt_config_bytes(size_t n_events)
{
	return offsetof(struct pt_config, events) + n_events * sizeof(struct pt_spec);
}
