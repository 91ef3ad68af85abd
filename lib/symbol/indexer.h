/* The way to perftap-indexer. Live, it runs once for each file, so that a hostile one can spoil
 * nothing but its own index, and so that it costs no memory in between. A recording's files take
 * turns in one process until one fails, as to start it costs more than most files do. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "opener/files.h"
#include "symbol/index.h"

enum pt_indexer_task {
	PT_INDEXER_FUNCTIONS,
	PT_INDEXER_FUNCTIONS_AND_UNWIND,
	PT_INDEXER_LINES,
	PT_INDEXER_VMLINUX,
	PT_INDEXER_KALLSYMS,
	PT_INDEXER_KALLSYMS_EXTRAS, /* All but the kernel proper. */
};

/* It comes with a parcel, and for PT_INDEXER_LINES with a file of uint64_t offsets. */
struct pt_indexer_request {
	uint32_t task;
	uint64_t max_bytes;
	char anchor[32]; /* The kernel symbol at position 0. Empty: _text, or else _stext. */
};

enum pt_indexer_outcome {
	PT_INDEXER_DONE, /* It comes with the index. */
	PT_INDEXER_FAILED,
	PT_INDEXER_WANTS_DEBUG_FILE, /* The answer is one byte, with a parcel if there is one. */
};

struct pt_indexer_reply {
	uint32_t outcome;
	char text[NAME_MAX + 1]; /* What it lacks or why it failed; or the debug link. */
};

struct pt_indexer_call {
	struct pt_indexer_request request;
	int parcel, offsets_fd, cancel_fd; /* The last two may be -1. */
	uint64_t deadline_ns;
	/* Returns a parcel or -errno. May be NULL. */
	int (*find_debug)(void *context, const char *link);
	void *context;
};

/* A running indexer. All zeroes is none. */
struct pt_indexer {
	pid_t pid;
	int socket;
	unsigned answers;
};

void pt_indexer_clear(struct pt_indexer *indexer);

/* Starts it if need be, and waits for the index. The descriptors stay the caller's. Returns 0,
 * -errno, or 1 with the reason in `err` if the index lacks its unwind table. */
int pt_indexer_run(struct pt_indexer *indexer, const struct pt_indexer_call *call,
		   struct pt_index *ret, struct pt_error *err);
