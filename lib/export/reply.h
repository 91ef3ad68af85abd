/* Answers, encoded: the daemon sends these bytes and `perftap -i` prints them. All run on the
 * thread that has the history. They return 0, or -EINVAL for a wrong question, -ENOENT for one that
 * this source cannot answer, -EFBIG past the body's limit, or -ENOMEM. */
#pragma once

#include "profile/history.h"
#include "profile/query.h"

#define PT_MAX_WARNINGS 8

struct pt_warning {
	const char *code;
	char message[400];
};

/* Start from all zeroes, but for `body.limit` if one is wanted. */
struct pt_reply {
	struct pt_buf body; /* JSON is one line, with its newline. */
	const char *content_type;
	/* Only for formats that have no place for them. Printable, so safe in a header. */
	struct pt_warning warnings[PT_MAX_WARNINGS];
	size_t n_warnings;
};

void pt_reply_clear(struct pt_reply *reply);

/* What only the server knows. */
struct pt_serving {
	size_t subscribers;
	size_t reply_bytes;
	size_t memory_bytes; /* The configured limit, or 0. */
};

/* The status as of the last batch: a copy that any one thread may own and encode. */
struct pt_status;
int pt_status_new(const struct pt_history *history, struct pt_status **ret);
void pt_status_free(struct pt_status *status);
PT_DEFINE_AUTO(pt_status);

/* These two need no history. `serving` may be NULL. */
int pt_reply_status(const struct pt_status *status, const struct pt_serving *serving,
		    struct pt_reply *reply, struct pt_error *err);
/* Appends one line for people, such as "2 events, 1234 samples, 0 lost". */
void pt_status_summarize(const struct pt_status *status, struct pt_buf *out);

int pt_reply_metrics(struct pt_history *history, const struct pt_serving *serving,
		     struct pt_reply *reply, struct pt_error *err);
int pt_reply_profile(struct pt_history *history, const struct pt_query *query,
		     struct pt_reply *reply, struct pt_error *err);
int pt_reply_timeline(struct pt_history *history, const struct pt_query *query,
		      struct pt_reply *reply, struct pt_error *err);

/* A subscriber's place in history. A plain value with no padding: subscribers whose queries have
 * one fingerprint and whose cursors are equal as bytes get the same line, so encode it once. */
struct pt_stream_cursor {
	uint64_t seq;	      /* Of the last window sent or passed over. */
	uint64_t sent;	      /* The event's samples up to there, or UINT64_MAX if unknown. */
	uint64_t gap_samples; /* UINT64_MAX if unknown. */
	uint32_t gap;	      /* To be told with the next line; 0 if none. */
	uint32_t event;
};

/* Chooses the event and the starting point, for the stream and scrape routes. */
int pt_stream_start(struct pt_history *history, const struct pt_query *query,
		    struct pt_stream_cursor *ret, struct pt_error *err);

/* Encodes all that is due since the cursor as one message, and moves the cursor past it. Returns 1,
 * or 0 if nothing is due yet. A scrape's first message is its whole reply. */
int pt_stream_next(struct pt_history *history, const struct pt_query *query,
		   struct pt_stream_cursor *cursor, struct pt_reply *reply, struct pt_error *err);
