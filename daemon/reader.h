/* The thread that drains the source, and hands the collector's batches to the worker. */
#pragma once

#include "daemon/worker.h"
#include "opener/opener.h"

/* All but `config` must outlive the reader. */
struct pt_reader_options {
	const struct pt_config *config;
	struct pt_opener *opener; /* NULL for a replay. */
	struct pt_source *source;
	struct pt_objects *objects;
	struct pt_worker *worker;
	bool realtime; /* Hold each window of a replay until its time. */
};

struct pt_reader;

int pt_reader_new(const struct pt_reader_options *options, struct pt_reader **ret,
		  struct pt_error *err);
/* Stops it, and waits. */
void pt_reader_free(struct pt_reader *reader);

/* Both only ask, and return at once. Stopping drains the source first. */
void pt_reader_reload(struct pt_reader *reader);
void pt_reader_stop(struct pt_reader *reader);

/* Whether it has moved since the last call, or has ended. A call wakes it, so that a long window
 * does not look like a hang. */
bool pt_reader_progressed(struct pt_reader *reader);

/* Why it ended: 0 or -errno. Valid once the worker's news say that it has. */
int pt_reader_result(const struct pt_reader *reader, struct pt_error *err);
