/* One turn of the worker for a client: the bytes to send, ready for the wire. */
#pragma once

#include "export/reply.h"

enum pt_answer {
	PT_ANSWER_PROFILE,
	PT_ANSWER_TIMELINE,
	PT_ANSWER_METRICS,
	PT_ANSWER_SCRAPE, /* A stream whose first message is the whole reply. */
	PT_ANSWER_LINES,
	PT_ANSWER_EVENTS, /* The same lines as server-sent events. */
};

static inline bool pt_answer_is_stream(enum pt_answer answer)
{
	return answer == PT_ANSWER_LINES || answer == PT_ANSWER_EVENTS;
}

static inline bool pt_answer_has_cursor(enum pt_answer answer)
{
	return answer == PT_ANSWER_SCRAPE || pt_answer_is_stream(answer);
}

struct pt_job {
	enum pt_answer answer;
	const struct pt_query *query;
	struct pt_serving serving;
	bool placed; /* The cursor is set. If not, the job only sets it. */
	struct pt_stream_cursor cursor;

	/* 1 with a reply, 0 if none is due, or -errno. A stream under way is told of its failure in
	 * one last message, which is then the reply. */
	int result;
	struct pt_reply reply;
	struct pt_error error;
};

void pt_job_run(struct pt_job *job, struct pt_history *history);
