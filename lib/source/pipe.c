#include "source/pipe.h"

int pt_pipe_push(struct pt_pipe *pipe, const void *data, size_t size)
{
	struct pt_span *unread = &pipe->framer.input;
	const size_t kept = unread->end - unread->pos;

	if (kept && kept < pipe->input.size)
		memmove(pipe->input.data, unread->pos, kept);
	pt_buf_truncate(&pipe->input, kept);
	pt_buf_add(&pipe->input, data, size);
	unread->pos = (const uint8_t *)pt_buf_text(&pipe->input);
	unread->end = unread->pos + pipe->input.size;
	return pipe->input.error;
}

static int read_header(struct pt_pipe *pipe, struct pt_error *err)
{
	struct pt_span *unread = &pipe->framer.input;
	struct pt_bytes start = { unread->pos, unread->end - unread->pos };

	if (start.size < sizeof(struct pt_pipe_header))
		return 0;

	int format = pt_metadata_format(start, err);
	if (format < 0)
		return format;
	if (format != PT_FORMAT_PIPE)
		return pt_fail(err, -EBADMSG, "it is in the format of a file, not of a pipe");
	unread->pos += sizeof(struct pt_pipe_header);
	pipe->started = true;
	return 1;
}

int pt_pipe_next(struct pt_pipe *pipe, const struct perf_event_header **ret, struct pt_error *err)
{
	int r = pipe->started ? 1 : read_header(pipe, err);

	if (r <= 0)
		return r;
	while ((r = pt_framer_next(&pipe->framer, ret)) > 0) {
		if ((*ret)->type < PT_RECORD_FIRST_OF_PERF ||
		    (*ret)->type == PT_RECORD_FINISHED_ROUND)
			return 1;
		r = pt_metadata_read_record(&pipe->metadata, *ret, err);
		if (r < 0)
			return r;
	}
	pipe->damaged = r == -EBADMSG;
	if (pipe->damaged)
		return pt_fail(err, r, "it is damaged");
	return r < 0 ? pt_fail_memory(err) : 0;
}

void pt_pipe_clear(struct pt_pipe *pipe)
{
	pt_metadata_clear(&pipe->metadata);
	pt_buf_clear(&pipe->input);
	pt_framer_clear(&pipe->framer);
	pipe->started = pipe->damaged = false;
}
