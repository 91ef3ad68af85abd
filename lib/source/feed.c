#include "source/feed.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "source/pipe.h"

/* These bound what the feed adds to a pass. Clients take turns. */
#define READS_A_PASS 8
#define READ_BYTES (64 * PT_KIB)
#define MAX_ATTRS 16

#define NEEDED_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct client {
	int fd;
	pid_t pid;
	bool received, ended;
	struct pt_pipe pipe;
};

struct pt_feed {
	int listener, epoll;
	uint32_t event;
	PT_VEC(struct client *) clients;
};

void pt_feed_describe(struct pt_event *ret)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = NEEDED_FIELDS | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_CGROUP,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
				      PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	pt_event_init(ret, "softlbr", &attr);
	ret->emulated = true;
}

/* By edge, so that a connection that finds no descriptor free does not make the reader spin. */
static int watch_listener(struct pt_feed *feed, int operation)
{
	return epoll_ctl(feed->epoll, operation, feed->listener,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
}

int pt_feed_new(int listen_fd, uint32_t event, struct pt_feed **ret, struct pt_error *err)
{
	PT_AUTO(pt_feed) feed = calloc(1, sizeof(*feed));

	if (!feed) {
		close(listen_fd);
		return pt_fail_memory(err);
	}
	feed->listener = listen_fd;
	feed->event = event;
	feed->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (feed->epoll < 0 || fcntl(listen_fd, F_SETFL, O_NONBLOCK) < 0 ||
	    watch_listener(feed, EPOLL_CTL_ADD) < 0)
		return pt_fail(err, pt_errno(), "cannot watch the feed's socket: %m");
	*ret = PT_MOVE(feed);
	return 0;
}

static void drop(struct pt_feed *feed, struct client *client)
{
	/* Closing is not enough while a program that is being spawned holds a copy. */
	epoll_ctl(feed->epoll, EPOLL_CTL_DEL, client->fd, NULL);
	close(client->fd);
	pt_pipe_clear(&client->pipe);
	free(client);
}

void pt_feed_free(struct pt_feed *feed)
{
	if (!feed)
		return;
	pt_for_each(client, &feed->clients)
		drop(feed, *client);
	pt_vec_clear(&feed->clients);
	pt_close(&feed->listener);
	pt_close(&feed->epoll);
	free(feed);
}

int pt_feed_fd(const struct pt_feed *feed)
{
	return feed->epoll;
}

/* Returns whether there was a connection to accept. */
static bool admit(struct pt_feed *feed)
{
	PT_AUTO_FD fd = accept4(feed->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	PT_AUTO_FREE struct client *client = NULL;
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	const char *refusal = NULL;

	if (fd < 0) {
		if (errno != EAGAIN)
			pt_log(LOG_WARNING, "cannot accept a client of the feed: %m");
		return false;
	}
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != 0)
		refusal = "only root may send samples";
	else if (feed->clients.count >= PT_FEED_MAX_CLIENTS)
		refusal = "it has too many clients already";
	else if (pt_vec_reserve(&feed->clients, 1) < 0 || !(client = calloc(1, sizeof(*client))) ||
		 epoll_ctl(feed->epoll, EPOLL_CTL_ADD, fd,
			   &(struct epoll_event){ EPOLLIN, { .ptr = client } }) < 0)
		refusal = "out of memory";

	if (refusal) {
		pt_log(LOG_WARNING, "the feed refused process %d: %s", peer.pid, refusal);
	} else {
		client->fd = PT_MOVE_FD(fd);
		client->pid = peer.pid;
		feed->clients.items[feed->clients.count++] = PT_MOVE(client);
	}
	return true;
}

static void receive_from(struct client *client)
{
	char bytes[READ_BYTES];

	ssize_t size = read(client->fd, bytes, sizeof(bytes));
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	client->received = size > 0 && pt_pipe_push(&client->pipe, bytes, size) == 0;
	client->ended = !client->received;
	if (size > 0 && client->ended)
		pt_log(LOG_WARNING, "the feed dropped process %d: out of memory", client->pid);
}

void pt_feed_receive(struct pt_feed *feed)
{
	struct epoll_event ready[READS_A_PASS];

	int count = epoll_wait(feed->epoll, ready, PT_COUNT(ready), 0);
	for (int i = 0; i < count; i++) {
		if (ready[i].data.ptr)
			receive_from(ready[i].data.ptr);
		else if (feed->listener >= 0 && admit(feed))
			watch_listener(feed, EPOLL_CTL_MOD); /* Another may be waiting. */
	}
}

/* Returns 1, 0 if no more has come, or -errno with a sentence about "it". */
static int next_sample(struct pt_pipe *pipe, const struct pt_id **ret_id, struct pt_sample *ret,
		       struct pt_error *err)
{
	const struct perf_event_header *record;

	do {
		int r = pt_pipe_next(pipe, &record, err);

		/* Compressed, a bounded read would be unbounded work. */
		if (r >= 0 && pipe->framer.inflater)
			return pt_fail(err, -EBADMSG, "it is compressed");
		if (r >= 0 && pipe->metadata.events.count > MAX_ATTRS)
			return pt_fail(err, -EBADMSG, "it has more than %d events", MAX_ATTRS);
		if (r <= 0)
			return r;
	} while (record->type != PERF_RECORD_SAMPLE);

	const struct pt_id *id =
		pipe->metadata.events.count ? pt_ids_find(&pipe->metadata.ids, record) : NULL;
	if (!id || pt_sample_decode(&id->layout, record, ret) < 0)
		return pt_fail(err, -EBADMSG, "it has a sample that fits none of its events");
	if ((id->layout.sample_type & NEEDED_FIELDS) != NEEDED_FIELDS ||
	    !pt_event_has_runs(&pipe->metadata.events.items[id->event]))
		return pt_fail(err, -EBADMSG,
			       "its samples lack an address, a thread, a time or a stack of all "
			       "branches");
	*ret_id = id;
	return 1;
}

static int deliver_from(struct pt_feed *feed, struct client *client, struct pt_source *source,
			uint64_t now_ns, struct pt_sink *sink)
{
	struct pt_branch_caps *caps = &source->events.items[feed->event].branch_caps;
	const struct pt_id *id;
	struct pt_sample sample;
	struct pt_error err;
	int r;

	client->received = false;
	while ((r = next_sample(&client->pipe, &id, &sample, &err)) > 0) {
		/* Clients weigh their samples in units of their own. */
		sample.period = 1;
		sample.time_ns = pt_min(sample.time_ns, now_ns);
		caps->depth = pt_max(caps->depth, sample.branches.count);
		r = sink->sample(sink, feed->event, &id->layout, &sample);
		if (r < 0)
			return r;
	}
	if (r < 0) {
		pt_log(LOG_WARNING, "the feed dropped the stream of process %d: %s", client->pid,
		       err.message);
		source->totals.malformed++;
		client->ended = true;
	}
	return 0;
}

int pt_feed_deliver(struct pt_feed *feed, struct pt_source *source, uint64_t now_ns,
		    struct pt_sink *sink)
{
	size_t kept = 0;
	int r = 0;

	pt_for_each(item, &feed->clients) {
		struct client *client = *item;

		if (client->received && r >= 0)
			r = deliver_from(feed, client, source, now_ns, sink);
		if (client->ended)
			drop(feed, client);
		else
			feed->clients.items[kept++] = client;
	}
	feed->clients.count = kept;
	return r;
}

void pt_feed_stop(struct pt_feed *feed)
{
	for (int i = 0; feed->listener >= 0 && i < PT_FEED_MAX_CLIENTS && admit(feed); i++)
		continue;
	pt_close(&feed->listener);
	pt_for_each(client, &feed->clients)
		shutdown((*client)->fd, SHUT_RD);
}

bool pt_feed_is_drained(const struct pt_feed *feed)
{
	return !feed->clients.count;
}
