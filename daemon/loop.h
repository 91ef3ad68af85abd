/* The main thread: it serves clients, and takes signals and the worker's news. */
#pragma once

#include "daemon/reader.h"

struct pt_loop_options {
	int listen_fd;		 /* The loop takes it over, also on failure. */
	const char *socket_path; /* For the log; empty if the socket is systemd's. */
	bool live;
	struct pt_reader *reader;
	struct pt_worker *worker;
};

struct pt_loop;

/* Leaves the signals that the loop takes waiting for it. Call it before any thread starts. */
void pt_loop_block_signals(void);

/* Free it after the worker, whose job is the loop's memory. */
int pt_loop_new(const struct pt_loop_options *options, struct pt_loop **ret, struct pt_error *err);
void pt_loop_free(struct pt_loop *loop);

/* Returns 0 once it was told to stop and clients have their last lines, or a thread's failure. */
int pt_loop_run(struct pt_loop *loop, struct pt_error *err);
