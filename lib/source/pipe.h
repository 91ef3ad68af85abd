/* Parses a recording in the pipe format as it arrives: push bytes in, then take records out until
 * there are none. All zeroes is a parser at the start of a stream. It is large: keep it off the
 * stack. */
#pragma once

#include "base/buf.h"
#include "source/framer.h"
#include "source/metadata.h"

struct pt_pipe {
	struct pt_metadata metadata; /* As far as the stream has told. */
	bool started;		     /* The header has been read. */
	bool damaged; /* The error was in the framing: the records before it stand. */
	struct pt_buf input;
	struct pt_framer framer;
};

/* Copies the bytes, which may end anywhere. Returns 0 or -ENOMEM. */
int pt_pipe_push(struct pt_pipe *pipe, const void *data, size_t size);

/* Returns 1 and a record that is valid until the next call here, or 0 if more bytes are needed.
 * The record is PT_RECORD_FINISHED_ROUND or one of the kernel's, whose layout pt_ids_find gets from
 * `metadata.ids`. An error ends the stream, and is a sentence about "it". */
int pt_pipe_next(struct pt_pipe *pipe, const struct perf_event_header **ret, struct pt_error *err);

void pt_pipe_clear(struct pt_pipe *pipe);
