#include "daemon/dispatcher.h"

#include <sys/queue.h>

#include "daemon/bounds.h"

/* A request that needs the worker. */
struct ticket {
	struct pt_client_watcher watcher;
	struct pt_dispatcher *dispatcher;
	struct pt_client *client;
	struct queue *queue; /* NULL while its client has a message to read. */
	TAILQ_ENTRY(ticket) link;

	enum pt_answer answer;
	struct pt_query query;
	struct pt_buf fingerprint;
	bool placed;
	struct pt_stream_cursor cursor;
	uint64_t generation; /* Of the history that it last saw. */
};

struct queue {
	TAILQ_HEAD(, ticket) tickets;
	size_t count;
};

struct pt_dispatcher {
	struct pt_server *server;
	struct pt_worker *worker;
	struct event *nudge, *crowded;

	struct pt_news news;
	uint64_t generation; /* Rises whenever a line may have become due. */
	size_t subscribers;

	struct queue queries;
	struct queue idle, due, round; /* A subscriber goes through these, and then `running`. */
	struct queue running;	       /* Those whom the job is for. */
	bool query_owed;	       /* A round has run since the last query. */

	bool job_is_last;
	struct pt_job job;
	struct ticket
		*leader; /* It lends the job its query, so it outlives its client if need be. */
};

/* A job starts only while unread replies leave room for the largest that it may make. Queries get
 * less room than streams, so that unread answers to them never hold up a line. */
struct allowance {
	size_t unread_bytes, reply_bytes;
};

static struct allowance allowance_for(const struct pt_dispatcher *dispatcher, bool query)
{
	size_t quarter = pt_budget_split(dispatcher->news.memory_bytes).replies_bytes / 4;

	return query ? (struct allowance){ quarter, 2 * quarter }
		     : (struct allowance){ 3 * quarter, quarter };
}

static struct ticket *first(const struct queue *queue)
{
	return TAILQ_FIRST(&queue->tickets);
}

static void move(struct ticket *ticket, struct queue *to)
{
	if (ticket->queue) {
		TAILQ_REMOVE(&ticket->queue->tickets, ticket, link);
		ticket->queue->count--;
	}
	ticket->queue = to;
	if (to) {
		TAILQ_INSERT_TAIL(&to->tickets, ticket, link);
		to->count++;
	}
}

static void move_all(struct queue *from, struct queue *to)
{
	while (from->count)
		move(first(from), to);
}

static void free_ticket(struct ticket *ticket)
{
	pt_query_clear(&ticket->query);
	pt_buf_clear(&ticket->fingerprint);
	free(ticket);
}

/* Ends a ticket, and returns its client. */
static struct pt_client *retire(struct ticket *ticket)
{
	struct pt_client *client = PT_MOVE(ticket->client);

	move(ticket, NULL);
	if (ticket->placed && pt_answer_is_stream(ticket->answer))
		ticket->dispatcher->subscribers--;
	if (ticket != ticket->dispatcher->leader)
		free_ticket(ticket);
	return client;
}

static void release_leader(struct pt_dispatcher *dispatcher)
{
	struct ticket *leader = PT_MOVE(dispatcher->leader);

	if (leader && !leader->client)
		free_ticket(leader);
}

static void await_next_line(struct ticket *ticket)
{
	struct pt_dispatcher *dispatcher = ticket->dispatcher;

	move(ticket,
	     ticket->generation == dispatcher->generation ? &dispatcher->idle : &dispatcher->due);
}

static void on_drained(struct pt_client_watcher *watcher)
{
	await_next_line(pt_container_of(watcher, struct ticket, watcher));
}

static void on_gone(struct pt_client_watcher *watcher)
{
	retire(pt_container_of(watcher, struct ticket, watcher));
}

static struct pt_serving serving(const struct pt_dispatcher *dispatcher)
{
	return (struct pt_serving){
		.subscribers = dispatcher->subscribers,
		.reply_bytes = pt_server_unread_bytes(dispatcher->server),
		.memory_bytes = dispatcher->news.memory_bytes,
	};
}

/* Equal for tickets that one job can serve. */
static int compare_tickets(const void *left, const void *right)
{
	const struct ticket *a = *(struct ticket *const *)left, *b = *(struct ticket *const *)right;

	if (!a->placed || !b->placed)
		return pt_compare(a->placed, b->placed) ?: pt_compare((uintptr_t)a, (uintptr_t)b);
	return pt_compare(a->answer, b->answer)
		       ?: memcmp(&a->cursor, &b->cursor, sizeof(a->cursor))
		       ?: pt_compare(a->fingerprint.size, b->fingerprint.size)
		       ?: memcmp(pt_buf_text(&a->fingerprint), pt_buf_text(&b->fingerprint),
				 a->fingerprint.size);
}

/* Brings equal tickets together. Without the memory for that, groups are only smaller. */
static void start_round(struct pt_dispatcher *dispatcher)
{
	PT_VEC(struct ticket *) sorted = { 0 };
	struct ticket *ticket;

	if (pt_vec_reserve(&sorted, dispatcher->due.count) == 0)
		TAILQ_FOREACH(ticket, &dispatcher->due.tickets, link)
			sorted.items[sorted.count++] = ticket;
	pt_vec_sort(&sorted, compare_tickets);
	pt_for_each(item, &sorted)
		move(*item, &dispatcher->round);
	pt_vec_clear(&sorted);
	move_all(&dispatcher->due, &dispatcher->round);
	dispatcher->query_owed = true;
}

static void start_job(struct pt_dispatcher *dispatcher, struct queue *queue)
{
	struct ticket *leader = first(queue), *next = leader;

	do {
		next->generation = dispatcher->generation;
		move(next, &dispatcher->running);
		next = first(queue);
	} while (next && compare_tickets(&leader, &next) == 0);
	dispatcher->leader = leader;
	dispatcher->job_is_last = dispatcher->news.ended;
	dispatcher->job = (struct pt_job){
		.answer = leader->answer,
		.query = &leader->query,
		.serving = serving(dispatcher),
		.placed = leader->placed,
		.cursor = leader->cursor,
		.reply.body.limit =
			allowance_for(dispatcher, queue == &dispatcher->queries).reply_bytes,
	};
	pt_worker_run(dispatcher->worker, &dispatcher->job);
}

static bool lines_wanted(const struct pt_dispatcher *dispatcher)
{
	return dispatcher->round.count || dispatcher->due.count;
}

static bool has_room(struct pt_dispatcher *dispatcher, bool query)
{
	static const struct timeval second = { .tv_sec = 1 };

	if (pt_server_unread_bytes(dispatcher->server) <=
	    allowance_for(dispatcher, query).unread_bytes)
		return true;
	if (!evtimer_pending(dispatcher->crowded, NULL))
		evtimer_add(dispatcher->crowded, &second);
	return false;
}

static void on_crowded(int fd, short what, void *context)
{
	struct pt_dispatcher *dispatcher = context;

	if (dispatcher->queries.count || lines_wanted(dispatcher))
		pt_server_make_room(
			dispatcher->server,
			allowance_for(dispatcher, dispatcher->queries.count > 0).unread_bytes);
	pt_dispatcher_nudge(dispatcher);
}

static void on_nudge(int fd, short what, void *context)
{
	struct pt_dispatcher *dispatcher = context;

	if (dispatcher->leader)
		return;

	bool lines = lines_wanted(dispatcher) && has_room(dispatcher, false);
	bool query = dispatcher->queries.count && has_room(dispatcher, true);

	if (query && (!lines || (dispatcher->query_owed && !dispatcher->round.count))) {
		dispatcher->query_owed = false;
		start_job(dispatcher, &dispatcher->queries);
	} else if (lines) {
		if (!dispatcher->round.count)
			start_round(dispatcher);
		start_job(dispatcher, &dispatcher->round);
	} else {
		dispatcher->query_owed = false;
	}
}

static const char *stream_type(const struct ticket *ticket)
{
	if (ticket->answer == PT_ANSWER_EVENTS)
		return "text/event-stream";
	return ticket->query.format == PT_FORMAT_FOLDED ? "text/plain; charset=utf-8"
							: "application/x-ndjson";
}

static void subscribe(struct ticket *ticket)
{
	struct pt_dispatcher *dispatcher = ticket->dispatcher;

	ticket->placed = true;
	move(ticket, &dispatcher->due);
	if (pt_answer_is_stream(ticket->answer)) {
		dispatcher->subscribers++;
		pt_client_start_stream(ticket->client, PT_HTTP_OK, stream_type(ticket));
	}
}

static void continue_stream(struct ticket *ticket, struct pt_message *message, bool empty)
{
	struct pt_dispatcher *dispatcher = ticket->dispatcher;

	if (empty) {
		await_next_line(ticket);
	} else {
		move(ticket, NULL);
		pt_client_send(ticket->client, message);
	}
	if (dispatcher->job_is_last || dispatcher->job.result < 0)
		pt_client_end_stream(retire(ticket));
}

static void deliver(struct ticket *ticket, struct pt_message *message, bool empty)
{
	const struct pt_job *job = &ticket->dispatcher->job;

	ticket->cursor = job->cursor;
	if (ticket->placed && pt_answer_is_stream(ticket->answer))
		continue_stream(ticket, message, empty);
	else if (job->result < 0)
		pt_client_fail(retire(ticket), pt_http_status(job->result), "%s",
			       job->error.message);
	else if (job->result > 0)
		pt_client_reply(retire(ticket), &job->reply, message);
	else if (ticket->answer == PT_ANSWER_SCRAPE && ticket->dispatcher->job_is_last)
		pt_client_fail(retire(ticket), PT_HTTP_UNAVAILABLE,
			       "sampling has ended, so there are no next seconds; ask "
			       "/v1/profile?format=pprof for the past");
	else if (!ticket->placed)
		subscribe(ticket);
	else
		await_next_line(ticket);
}

static void finish_job(struct pt_dispatcher *dispatcher)
{
	struct pt_buf *body = &dispatcher->job.reply.body;
	bool empty = !body->size && !body->error;

	PT_AUTO(pt_message) message = pt_message_new(dispatcher->server, body);
	while (dispatcher->running.count)
		deliver(first(&dispatcher->running), message, empty);
	release_leader(dispatcher);
	pt_reply_clear(&dispatcher->job.reply);
}

void pt_dispatcher_take_news(struct pt_dispatcher *dispatcher, const struct pt_news *news)
{
	struct pt_status *old = dispatcher->news.status;

	if (news->seq != dispatcher->news.seq || news->ended != dispatcher->news.ended) {
		dispatcher->generation++;
		move_all(&dispatcher->idle, &dispatcher->due);
	}
	dispatcher->news = *news;
	if (news->status)
		pt_status_free(old);
	else
		dispatcher->news.status = old;
	if (news->job_done)
		finish_job(dispatcher);
	pt_dispatcher_nudge(dispatcher);
}

void pt_dispatcher_nudge(struct pt_dispatcher *dispatcher)
{
	event_active(dispatcher->nudge, EV_TIMEOUT, 0);
}

void pt_dispatcher_refuse_queued(struct pt_dispatcher *dispatcher)
{
	while (dispatcher->queries.count)
		pt_client_fail(retire(first(&dispatcher->queries)), PT_HTTP_UNAVAILABLE,
			       "perftapd is stopping");
}

const struct pt_status *pt_dispatcher_status(const struct pt_dispatcher *dispatcher)
{
	return dispatcher->news.status;
}

size_t pt_dispatcher_subscribers(const struct pt_dispatcher *dispatcher)
{
	return dispatcher->subscribers;
}

void pt_dispatcher_answer_status(struct pt_dispatcher *dispatcher, struct pt_client *client)
{
	struct pt_serving now = serving(dispatcher);
	PT_SCOPED(pt_reply) reply = { 0 };
	struct pt_error err;

	int r = pt_reply_status(dispatcher->news.status, &now, &reply, &err);
	if (r < 0) {
		pt_client_fail(client, pt_http_status(r), "%s", err.message);
		return;
	}

	PT_AUTO(pt_message) message = pt_message_new(dispatcher->server, &reply.body);
	pt_client_reply(client, &reply, message);
}

void pt_dispatcher_answer(struct pt_dispatcher *dispatcher, struct pt_client *client,
			  enum pt_answer answer, struct pt_query *query)
{
	struct queue *queue =
		pt_answer_has_cursor(answer) ? &dispatcher->due : &dispatcher->queries;
	PT_SCOPED(pt_buf) fingerprint = { 0 };

	if (queue == &dispatcher->queries && queue->count >= PT_MAX_QUEUED_QUERIES) {
		pt_client_fail(client, PT_HTTP_UNAVAILABLE,
			       "%d queries are waiting already; try again later",
			       PT_MAX_QUEUED_QUERIES);
		return;
	}
	if (pt_answer_has_cursor(answer))
		pt_query_fingerprint(query, &fingerprint);

	struct ticket *ticket = fingerprint.error ? NULL : malloc(sizeof(*ticket));
	if (!ticket) {
		pt_client_fail(client, PT_HTTP_UNAVAILABLE, "out of memory");
		return;
	}
	*ticket = (struct ticket){
		.watcher = { .drained = on_drained, .gone = on_gone },
		.dispatcher = dispatcher,
		.client = client,
		.answer = answer,
		.query = *query,
		.fingerprint = fingerprint,
	};
	*query = (struct pt_query){ 0 };
	fingerprint = (struct pt_buf){ 0 };
	pt_client_watch(client, &ticket->watcher);
	move(ticket, queue);
	pt_dispatcher_nudge(dispatcher);
}

int pt_dispatcher_new(struct event_base *base, struct pt_server *server, struct pt_worker *worker,
		      struct pt_dispatcher **ret)
{
	struct pt_dispatcher *dispatcher = calloc(1, sizeof(*dispatcher));
	if (!dispatcher)
		return -ENOMEM;

	struct queue *queues[] = { &dispatcher->queries, &dispatcher->idle, &dispatcher->due,
				   &dispatcher->round, &dispatcher->running };
	for (size_t i = 0; i < PT_COUNT(queues); i++)
		TAILQ_INIT(&queues[i]->tickets);
	dispatcher->server = server;
	dispatcher->worker = worker;
	dispatcher->nudge = evtimer_new(base, on_nudge, dispatcher);
	dispatcher->crowded = evtimer_new(base, on_crowded, dispatcher);
	if (!dispatcher->nudge || !dispatcher->crowded) {
		pt_dispatcher_free(dispatcher);
		return -ENOMEM;
	}
	*ret = dispatcher;
	return 0;
}

void pt_dispatcher_free(struct pt_dispatcher *dispatcher)
{
	if (!dispatcher)
		return;
	release_leader(dispatcher);
	pt_reply_clear(&dispatcher->job.reply);
	pt_status_free(dispatcher->news.status);
	if (dispatcher->nudge)
		event_free(dispatcher->nudge);
	if (dispatcher->crowded)
		event_free(dispatcher->crowded);
	free(dispatcher);
}
