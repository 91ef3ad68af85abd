/* What a client sends to the feed's socket, in pieces, through the whole pipeline to replies. */
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "source/feed.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pipeline.h"

#define EXIT_SKIP 77
#define NOW_NS (2000 * PT_NS_PER_S)

struct fed {
	struct pt_source source;
	struct pt_feed *feed;
	struct pt_bytes unsent;
	int client;
};

static int pump(struct pt_source *source, struct pt_sink *sink, uint64_t deadline_ns, int wake_fd,
		struct pt_error *err)
{
	struct fed *fed = pt_container_of(source, struct fed, source);
	struct pt_bytes piece =
		take_bytes(&fed->unsent, fed->unsent.size ? 5 + 3 * *fed->unsent.data : 0);

	if (!piece.size || send(fed->client, piece.data, piece.size, MSG_NOSIGNAL) < 0)
		pt_feed_stop(fed->feed);
	pt_feed_receive(fed->feed);
	require(pt_feed_deliver(fed->feed, source, NOW_NS, sink) == 0);
	return !pt_feed_is_drained(fed->feed);
}

static void release(struct pt_source *source)
{
	struct fed *fed = pt_container_of(source, struct fed, source);

	pt_feed_free(fed->feed);
	pt_close(&fed->client);
	pt_vec_clear(&source->events);
}

static void connect_client(struct fed *fed)
{
	struct sockaddr_un address = { AF_UNIX };
	socklen_t size = sizeof(address);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	/* Without a name, the kernel picks an unused one. */
	require(bind(listener, (void *)&address, sizeof(sa_family_t)) == 0);
	require(listen(listener, 1) == 0 && getsockname(listener, (void *)&address, &size) == 0);
	require(pt_feed_new(listener, 0, &fed->feed, NULL) == 0);
	fed->client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	require(connect(fed->client, (void *)&address, size) == 0);
	pt_feed_receive(fed->feed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct pt_source_ops ops = { .pump = pump, .free = release };
	struct fed fed = { { .ops = &ops, .arch = PT_ARCH_NATIVE }, .unsent = { data, size } };
	PT_SCOPED(pipeline) pipeline = { &fed.source };

	if (geteuid() != 0) /* The feed admits only root. */
		exit(EXIT_SKIP);
	require(pt_vec_reserve(&fed.source.events, 1) == 0);
	pt_feed_describe(&fed.source.events.items[fed.source.events.count++]);
	connect_client(&fed);
	require(pipeline_run(&pipeline, NULL) == 0);
	check_answer(pipeline.history, PT_ROUTE_PROFILE, "view=branches&by=pid");
	check_answer(pipeline.history, PT_ROUTE_PROFILE, "view=blocks");
	return 0;
}
