/* What a recording says about itself, in a file's header or in a pipe's first records.
 * All zeroes is one that has said nothing yet. */
#pragma once

#include "base/error.h"
#include "base/pool.h"
#include "event/event.h"
#include "perf/file.h"
#include "perf/ids.h"

struct pt_metadata {
	PT_VEC(struct pt_event) events;
	struct pt_ids ids;
	enum pt_arch arch;
	char host[65], release[65];
	bool has_clock;
	int64_t wall_offset_ns;
	struct pt_pool paths;
	PT_VEC(struct pt_build_id) build_ids; /* Of the first of `paths`, in their order. */
};

enum pt_format {
	PT_FORMAT_FILE,
	PT_FORMAT_PIPE,
};

/* Every error here is a sentence about "it", for the caller to put after the recording's name. */

/* Returns the format of the recording that starts with these bytes, or -EBADMSG. */
int pt_metadata_format(struct pt_bytes start, struct pt_error *err);

struct pt_file_contents {
	struct pt_bytes data; /* The records. */
	bool truncated;
};

/* Reads the header and features of a whole recording in the file format. */
int pt_metadata_read_file(struct pt_metadata *metadata, struct pt_bytes file,
			  struct pt_file_contents *ret, struct pt_error *err);

/* Takes a record of perf's own, and ignores those that describe nothing of use. */
int pt_metadata_read_record(struct pt_metadata *metadata, const struct perf_event_header *record,
			    struct pt_error *err);

/* Gives a mapping the build ID that is listed for its path, unless it has one. 0 or -ENOMEM. */
int pt_metadata_fill_build_id(struct pt_metadata *metadata, struct pt_mmap *map);

void pt_metadata_clear(struct pt_metadata *metadata);
