/* Emulated branch stacks from other programs, each of which connects and sends a perf.data pipe.
 * Only samples are taken: the rings tell of the same processes. Nothing here waits for a client. */
#pragma once

#include "source/source.h"

#define PT_FEED_MAX_CLIENTS 64

struct pt_feed;

/* Takes over the listening socket, also on failure. The samples go to the event of that index. */
int pt_feed_new(int listen_fd, uint32_t event, struct pt_feed **ret, struct pt_error *err);
void pt_feed_free(struct pt_feed *feed);
PT_DEFINE_AUTO(pt_feed);

void pt_feed_describe(struct pt_event *ret);

/* Readable when there is something to receive. */
int pt_feed_fd(const struct pt_feed *feed);

/* Admits clients and reads a bounded amount from some. Follow it with pt_feed_deliver. */
void pt_feed_receive(struct pt_feed *feed);

/* Hands over what has been received, with times no later than `now_ns`. A client that sent nonsense
 * is dropped. Returns 0 or the sink's error. */
int pt_feed_deliver(struct pt_feed *feed, struct pt_source *source, uint64_t now_ns,
		    struct pt_sink *sink);

/* Takes nothing beyond what has been sent by now. It is drained once that has been delivered. */
void pt_feed_stop(struct pt_feed *feed);
bool pt_feed_is_drained(const struct pt_feed *feed);
