/* The thread that owns the history. It takes the reader's batches, and between them runs one job
 * at a time for the loop. */
#pragma once

#include "daemon/job.h"

struct pt_worker;

/* `objects` must outlive it. */
int pt_worker_new(struct pt_objects *objects, size_t memory_bytes, struct pt_worker **ret,
		  struct pt_error *err);
/* Waits for the job in hand. The reader must have ended. */
void pt_worker_free(struct pt_worker *worker);

/*
 * For the reader.
 */

/* Takes over the batch. It waits only if the queue is full, or returns -ENOMEM. */
int pt_worker_add_batch(struct pt_worker *worker, struct pt_batch *batch);
void pt_worker_set_memory(struct pt_worker *worker, size_t memory_bytes);
/* No batch will follow. */
void pt_worker_end(struct pt_worker *worker);

/*
 * For the loop.
 */

/* Starts a job, which is the worker's until the news say that it is done. One at a time. */
void pt_worker_run(struct pt_worker *worker, struct pt_job *job);

struct pt_news {
	struct pt_status *status; /* The caller's to free; NULL if there is no newer one. */
	uint64_t seq;
	size_t memory_bytes;
	bool ended; /* The history will not change again. */
	bool job_done;
	bool out_of_memory; /* The history is half changed, so no job will run again. */
};

/* Readable while there is news. */
int pt_worker_news_fd(const struct pt_worker *worker);
struct pt_news pt_worker_take_news(struct pt_worker *worker);
