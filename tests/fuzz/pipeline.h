/* From a source to replies, as `perftap -i` goes. */
#pragma once

#include "export/reply.h"

/* Set `source`, and perhaps the next three. It takes over the source and the objects. */
struct pipeline {
	struct pt_source *source;
	size_t history_bytes;
	const char *symbols;
	struct pt_objects *objects;
	struct pt_history *history;
	struct pt_collector *collector;
};

int pipeline_run(struct pipeline *pipeline, struct pt_error *err);
void pipeline_clear(struct pipeline *pipeline);

/* `keys` are as in a URL. Of a stream, the answer is its first message, if one is due. */
int ask(struct pt_history *history, enum pt_route route, const char *keys, struct pt_reply *reply,
	struct pt_error *err);

/* Aborts unless the answer is a refusal with a reason, or is valid in its format. */
void check_answer(struct pt_history *history, enum pt_route route, const char *keys);

/* Checks the status, the metrics, and an answer in each view and format. */
void check_answers(struct pt_history *history);
