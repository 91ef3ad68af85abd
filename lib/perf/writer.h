/* Writes perf.data, as recorded on this machine, for perf and the tools that read its files.
 * A failure sticks: every later call returns it too. */
#pragma once

#include "base/error.h"
#include "perf/record.h"

/* With several events, each attr needs IDENTIFIER and sample_id_all. */
struct pt_writer_event {
	const char *name;
	struct perf_event_attr attr;
};

struct pt_writer_options {
	int fd;	   /* Stays the caller's. It must block, and for a file be empty and seekable. */
	bool pipe; /* The format that needs no seeking. */
	const struct pt_writer_event *events;
	size_t n_events;
	uint32_t branch_depth;	/* 0 if unknown. */
	bool emulated;		/* The branch stacks are made in software. */
	int64_t wall_offset_ns; /* Unix time less the records' CLOCK_MONOTONIC, or 0 if unknown. */
};

struct pt_writer;

int pt_writer_new(const struct pt_writer_options *options, struct pt_writer **ret,
		  struct pt_error *err);
void pt_writer_free(struct pt_writer *writer); /* Writes nothing. */
PT_DEFINE_AUTO(pt_writer);

/* The rest return 0 or -errno. The writer chooses the IDs; sideband belongs to the first event. */
int pt_writer_sample(struct pt_writer *writer, uint32_t event, const struct pt_sample *sample);
int pt_writer_sideband(struct pt_writer *writer, const struct pt_sideband *sideband);

/* Promises that no later record is older than any from before the previous round's end, so that
 * readers can stop sorting those. Also writes out what is buffered. */
int pt_writer_end_round(struct pt_writer *writer);

/* Completes the recording. Until then a file reads as one whose recorder was killed. */
int pt_writer_finish(struct pt_writer *writer);
