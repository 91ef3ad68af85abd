#include "daemon/job.h"

#include <inttypes.h>

#include "http/server.h"

/* An error has no ID. Warnings that the format has no place for go in comments. */
static void frame_as_event(struct pt_job *job)
{
	PT_SCOPED(pt_buf) lines = job->reply.body;
	struct pt_buf *event = &job->reply.body;

	*event = (struct pt_buf){ .error = lines.error };
	if (job->result > 0) {
		pt_buf_printf(event, "id: %" PRIu64 "\n", job->cursor.seq);
		for (size_t i = 0; i < job->reply.n_warnings; i++)
			pt_buf_printf(event, ": %s %s\n", job->reply.warnings[i].code,
				      job->reply.warnings[i].message);
	}
	for (const char *line = pt_buf_text(&lines), *end; *line; line = *end ? end + 1 : end) {
		end = strchrnul(line, '\n');
		pt_buf_add_text(event, "data: ");
		pt_buf_add(event, line, end - line);
		pt_buf_add_char(event, '\n');
	}
	pt_buf_add_char(event, '\n');
}

static int encode(struct pt_job *job, struct pt_history *history)
{
	struct pt_error *err = &job->error;
	int r;

	switch (job->answer) {
	case PT_ANSWER_PROFILE:
		r = pt_reply_profile(history, job->query, &job->reply, err);
		return r < 0 ? r : 1;
	case PT_ANSWER_TIMELINE:
		r = pt_reply_timeline(history, job->query, &job->reply, err);
		return r < 0 ? r : 1;
	case PT_ANSWER_METRICS:
		r = pt_reply_metrics(history, &job->serving, &job->reply, err);
		return r < 0 ? r : 1;
	default:
		if (job->placed)
			return pt_stream_next(history, job->query, &job->cursor, &job->reply, err);
		r = pt_stream_start(history, job->query, &job->cursor, err);
		return r < 0 ? r : 0;
	}
}

void pt_job_run(struct pt_job *job, struct pt_history *history)
{
	job->result = encode(job, history);
	if (!job->placed || !pt_answer_is_stream(job->answer) || job->result == 0)
		return;

	if (job->result < 0) {
		pt_buf_clear(&job->reply.body);
		pt_add_error_line(&job->reply.body, job->error.message);
	}
	if (job->answer == PT_ANSWER_EVENTS)
		frame_as_event(job);
}
