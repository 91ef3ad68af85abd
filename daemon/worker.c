#include "daemon/worker.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"

#define QUEUE_SHARE 8 /* Batches may pile up to this fraction of the memory during a long job. */
#define TRIM_INTERVAL_NS (30 * PT_NS_PER_S)

/* What the other threads have asked for. */
struct inbox {
	PT_VEC(struct pt_batch *) batches;
	size_t batch_bytes;
	size_t memory_bytes;
	bool ended;
};

struct pt_worker {
	struct pt_history *history;
	pthread_t thread;
	bool started;
	int news_fd;
	uint64_t trim_due_ns;
	bool out_of_memory;

	pthread_mutex_t lock; /* For all below. */
	pthread_cond_t has_work, has_room;
	bool awake, quit;
	struct inbox inbox;
	struct pt_job *job;
	struct pt_news news;
};

static void wake_and_unlock(struct pt_worker *worker)
{
	worker->awake = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->has_work);
}

/* Returns false when it is time to quit. */
static bool wait_for_work(struct pt_worker *worker, struct pt_job **ret_job)
{
	pthread_mutex_lock(&worker->lock);
	while (!worker->awake)
		pthread_cond_wait(&worker->has_work, &worker->lock);
	worker->awake = false;
	*ret_job = PT_MOVE(worker->job);
	bool quit = worker->quit;
	pthread_mutex_unlock(&worker->lock);
	return !quit;
}

static struct inbox empty_inbox(struct pt_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	struct inbox inbox = worker->inbox;
	worker->inbox = (struct inbox){ .memory_bytes = inbox.memory_bytes, .ended = inbox.ended };
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->has_room);
	return inbox;
}

static struct pt_news update_history(struct pt_worker *worker)
{
	struct inbox inbox = empty_inbox(worker);
	struct pt_news news = { .memory_bytes = inbox.memory_bytes, .ended = inbox.ended };

	if (inbox.memory_bytes != worker->news.memory_bytes)
		pt_history_set_memory(worker->history,
				      pt_budget_split(inbox.memory_bytes).history_bytes);
	pt_for_each(batch, &inbox.batches) {
		if (worker->out_of_memory)
			pt_batch_free(*batch);
		else
			worker->out_of_memory = pt_history_take(worker->history, *batch) < 0;
	}
	if (inbox.batches.count && !worker->out_of_memory)
		worker->out_of_memory = pt_status_new(worker->history, &news.status) < 0;
	news.out_of_memory = worker->out_of_memory;
	news.seq = pt_history_seq(worker->history);
	pt_vec_clear(&inbox.batches);
	return news;
}

/* Adds to whatever the loop has yet to take. */
static void publish(struct pt_worker *worker, struct pt_news news)
{
	pthread_mutex_lock(&worker->lock);
	if (news.status)
		pt_status_free(worker->news.status);
	else
		news.status = worker->news.status;
	news.job_done |= worker->news.job_done;
	worker->news = news;
	pthread_mutex_unlock(&worker->lock);
	eventfd_write(worker->news_fd, 1);
}

/* free() gives back only the top of the heap, and one large query leaves holes all over it. */
static void trim_heap(struct pt_worker *worker)
{
	uint64_t now_ns = pt_now_ns();

	if (now_ns >= worker->trim_due_ns) {
		malloc_trim(0);
		worker->trim_due_ns = now_ns + TRIM_INTERVAL_NS;
	}
}

static void *work(void *context)
{
	struct pt_worker *worker = context;
	struct pt_job *job;

	pthread_setname_np(pthread_self(), "perftapd-worker");
	while (wait_for_work(worker, &job)) {
		if (worker->out_of_memory)
			job = NULL;
		if (job)
			pt_job_run(job, worker->history);

		/* One report of both, so that the loop knows of a seal when it picks the next job.
		 */
		struct pt_news news = update_history(worker);
		news.job_done = job;
		publish(worker, news);
		trim_heap(worker);
	}
	return NULL;
}

PT_DEFINE_AUTO(pt_worker);

int pt_worker_new(struct pt_objects *objects, size_t memory_bytes, struct pt_worker **ret,
		  struct pt_error *err)
{
	PT_AUTO(pt_worker) worker = malloc(sizeof(*worker));
	if (!worker)
		return pt_fail_memory(err);

	*worker = (struct pt_worker){
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.trim_due_ns = pt_now_ns() + 2 * PT_NS_PER_S, /* Starting up leaves holes too. */
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.has_room = PTHREAD_COND_INITIALIZER,
		.inbox.memory_bytes = memory_bytes,
		.news.memory_bytes = memory_bytes,
	};
	if (worker->news_fd < 0)
		return pt_fail(err, pt_errno(), "cannot make an eventfd: %m");

	int r = pt_history_new(objects, pt_budget_split(memory_bytes).history_bytes,
			       &worker->history, err);
	if (r < 0)
		return r;
	r = pthread_create(&worker->thread, NULL, work, worker);
	if (r)
		return pt_fail(err, -r, "cannot start the worker: %s", strerror(r));
	worker->started = true;
	*ret = PT_MOVE(worker);
	return 0;
}

void pt_worker_free(struct pt_worker *worker)
{
	if (!worker)
		return;
	if (worker->started) {
		pthread_mutex_lock(&worker->lock);
		worker->quit = true;
		wake_and_unlock(worker);
		pthread_join(worker->thread, NULL);
	}
	pt_for_each(batch, &worker->inbox.batches)
		pt_batch_free(*batch);
	pt_vec_clear(&worker->inbox.batches);
	pt_status_free(worker->news.status);
	pt_history_free(worker->history);
	pt_close(&worker->news_fd);
	free(worker);
}

int pt_worker_add_batch(struct pt_worker *worker, struct pt_batch *batch)
{
	struct inbox *inbox = &worker->inbox;
	size_t bytes = pt_batch_bytes(batch);

	pthread_mutex_lock(&worker->lock);
	while (inbox->batch_bytes > inbox->memory_bytes / QUEUE_SHARE)
		pthread_cond_wait(&worker->has_room, &worker->lock);
	int r = pt_vec_push(&inbox->batches, batch);
	if (r == 0)
		inbox->batch_bytes += bytes;
	wake_and_unlock(worker);
	if (r < 0)
		pt_batch_free(batch);
	return r;
}

void pt_worker_set_memory(struct pt_worker *worker, size_t memory_bytes)
{
	pthread_mutex_lock(&worker->lock);
	worker->inbox.memory_bytes = memory_bytes;
	wake_and_unlock(worker);
}

void pt_worker_end(struct pt_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->inbox.ended = true;
	wake_and_unlock(worker);
}

void pt_worker_run(struct pt_worker *worker, struct pt_job *job)
{
	pthread_mutex_lock(&worker->lock);
	worker->job = job;
	wake_and_unlock(worker);
}

int pt_worker_news_fd(const struct pt_worker *worker)
{
	return worker->news_fd;
}

struct pt_news pt_worker_take_news(struct pt_worker *worker)
{
	eventfd_t count;

	eventfd_read(worker->news_fd, &count);
	pthread_mutex_lock(&worker->lock);
	struct pt_news news = worker->news;
	worker->news.status = NULL;
	worker->news.job_done = false;
	pthread_mutex_unlock(&worker->lock);
	return news;
}
