/* This machine as a source: the configured events on every online CPU, in one ring a CPU. */
#pragma once

#include "opener/opener.h"
#include "source/source.h"

/* Opens and enables the events of the opener's config; the opener must outlive the source. An event
 * that fails to open is an error unless it is optional or `tolerant` is set: then it is
 * unavailable, with its reason. */
int pt_live_open(struct pt_opener *opener, bool tolerant, struct pt_source **ret,
		 struct pt_error *err);

/* Has the opener read the config again, and applies it. Unchanged events stay open, and one that
 * keeps its name, source and kinds of branch keeps its index. Sampling goes on meanwhile, into
 * `sink`. On failure nothing has changed. */
int pt_live_reload(struct pt_source *source, struct pt_sink *sink, struct pt_error *err);

/* Takes over a listening socket, whose root clients send perf.data pipes of emulated branch stacks.
 * They appear as one more event. -1 closes the one it has. */
int pt_live_set_feed(struct pt_source *source, int listen_fd, struct pt_error *err);
