/* Decides, on the loop's thread, what the worker does next, and delivers the result.
 *
 * Subscribers with a line due are served in rounds, with one job for each group that wants the same
 * bytes. Queries wait their turn, and one runs between two rounds. */
#pragma once

#include "daemon/job.h"
#include "daemon/worker.h"
#include "http/server.h"

struct pt_dispatcher;

/* Returns 0 or -ENOMEM. Free it after the worker and the server, which both refer to it. */
int pt_dispatcher_new(struct event_base *base, struct pt_server *server, struct pt_worker *worker,
		      struct pt_dispatcher **ret);
void pt_dispatcher_free(struct pt_dispatcher *dispatcher);

/* Takes over the news' status. */
void pt_dispatcher_take_news(struct pt_dispatcher *dispatcher, const struct pt_news *news);
/* Has it look again for something to do, once the caller is back in the loop. */
void pt_dispatcher_nudge(struct pt_dispatcher *dispatcher);
/* Turns away the queries that have yet to run. */
void pt_dispatcher_refuse_queued(struct pt_dispatcher *dispatcher);

/* NULL before the first batch. */
const struct pt_status *pt_dispatcher_status(const struct pt_dispatcher *dispatcher);
size_t pt_dispatcher_subscribers(const struct pt_dispatcher *dispatcher);

/* Answers at once, without the worker. */
void pt_dispatcher_answer_status(struct pt_dispatcher *dispatcher, struct pt_client *client);
/* Answers in due course. It may take the contents of `query`, which the caller clears either way.
 */
void pt_dispatcher_answer(struct pt_dispatcher *dispatcher, struct pt_client *client,
			  enum pt_answer answer, struct pt_query *query);
