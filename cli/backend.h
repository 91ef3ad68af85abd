/* The one way to ask a question. The daemon answers it, or the same library in this process. */
#pragma once

#include "cli/command.h"
#include "cli/json.h"

struct pt_backend {
	/* `keys` is NULL for the status. */
	int (*ask)(struct pt_backend *backend, const struct pt_keys *keys, struct pt_reply *reply,
		   struct pt_error *err);
	void (*free)(struct pt_backend *backend);
	uint64_t now_ms; /* HH:MM counts back from this Unix time; 0 for the present. */
	int cancel_fd;	 /* Input on it ends a long wait for the daemon with -EINTR; or -1. */
	int exit_status; /* Of the command that was sampled. */
};

/* What to load into this process: a recording, a command, or the machine for a while. */
struct pt_local_options {
	const struct pt_keys *own; /* For --symbols, --memory and --sample. */
	const char *input;
	char **argv;
	uint64_t duration_ms;
	bool keep_stdout;	      /* The command's output is not sent to standard error. */
	bool whole;		      /* No question will name a time. */
	const struct pt_query *query; /* For sampling, which starts only if it can be answered. */
};

/* Returns once all is loaded. */
int pt_local_new(const struct pt_local_options *options, struct pt_backend **ret,
		 struct pt_error *err);
/* Connects anew for each question. `socket_path` must outlive it. */
int pt_remote_new(const char *socket_path, struct pt_backend **ret, struct pt_error *err);
/* The recording `input`, or the daemon if that is NULL. */
int pt_backend_new(const struct pt_options *options, const char *input, bool whole,
		   struct pt_backend **ret, struct pt_error *err);

static inline void pt_backend_free(struct pt_backend *backend)
{
	if (backend)
		backend->free(backend);
}
PT_DEFINE_AUTO(pt_backend);

/* Gets a profile, or the status if `keys` is NULL. */
int pt_backend_ask(struct pt_backend *backend, const struct pt_keys *keys, struct pt_reply *reply,
		   struct pt_error *err);
int pt_backend_ask_json(struct pt_backend *backend, const struct pt_keys *keys, json_t **ret,
			struct pt_error *err);

/* Gets every row of a profile whose view is `view`, whatever limit and format `keys` have. */
int pt_backend_ask_all_rows(struct pt_backend *backend, const struct pt_keys *keys,
			    enum pt_view view, json_t **ret, struct pt_error *err);

/* Finds a mistake in `keys` before any work is done, and fills `query`, whose route is set. Then
 * turns each object that is a file into its build ID, and adds that file to `options`' symbols. */
int pt_question_prepare(struct pt_options *options, struct pt_keys *keys, struct pt_query *query,
			struct pt_error *err);
