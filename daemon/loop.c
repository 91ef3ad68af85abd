#include "daemon/loop.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/bounds.h"
#include "daemon/routes.h"
#include "daemon/systemd.h"

#define US_PER_S 1000000

struct pt_loop {
	struct pt_loop_options options;
	struct event_base *base;
	struct pt_server *server;
	struct pt_dispatcher *dispatcher;
	int signal_fd;
	struct event *signals, *news, *report;
	bool ready, stopping, ended, leaving, out_of_memory;
};

static sigset_t taken_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	return set;
}

void pt_loop_block_signals(void)
{
	sigset_t set = taken_signals();

	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void leave_if_done(struct pt_loop *loop)
{
	static const struct timeval patience = { .tv_sec = PT_STOP_PATIENCE_S };

	if (!loop->stopping || !loop->ended)
		return;
	if (!pt_server_clients(loop->server) ||
	    (!loop->leaving && event_base_loopexit(loop->base, &patience) < 0))
		event_base_loopbreak(loop->base);
	loop->leaving = true;
}

static void stop(struct pt_loop *loop)
{
	if (loop->stopping)
		return;
	loop->stopping = true;
	pt_systemd_stopping();
	pt_reader_stop(loop->options.reader);
	pt_server_stop(loop->server);
	pt_dispatcher_refuse_queued(loop->dispatcher);
	leave_if_done(loop);
}

static void on_signal(int fd, short what, void *context)
{
	struct pt_loop *loop = context;
	struct signalfd_siginfo signal;

	if (read(fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo != SIGHUP)
		stop(loop);
	else if (loop->options.live)
		pt_reader_reload(loop->options.reader);
	else
		pt_log(LOG_NOTICE, "a replay has nothing to reload");
}

/* That this runs at all shows that the loop moves. */
static void on_report(int fd, short what, void *context)
{
	struct pt_loop *loop = context;

	pt_systemd_report(pt_dispatcher_status(loop->dispatcher),
			  pt_dispatcher_subscribers(loop->dispatcher),
			  pt_reader_progressed(loop->options.reader));
}

static void open_for_business(struct pt_loop *loop)
{
	uint64_t interval_us = pt_systemd_report_interval_us();
	struct timeval interval = { interval_us / US_PER_S, interval_us % US_PER_S };
	const char *path = loop->options.socket_path;

	loop->ready = true;
	pt_server_start(loop->server);
	pt_log(LOG_INFO, "serving on %s", *path ? path : "the socket from systemd");
	if (interval_us) {
		on_report(-1, 0, loop);
		event_add(loop->report, &interval);
	}
	pt_systemd_ready();
}

static void on_news(int fd, short what, void *context)
{
	struct pt_loop *loop = context;
	struct pt_news news = pt_worker_take_news(loop->options.worker);

	pt_dispatcher_take_news(loop->dispatcher, &news);
	loop->ended = news.ended;
	loop->out_of_memory = news.out_of_memory;
	if (loop->out_of_memory) {
		event_base_loopbreak(loop->base);
		return;
	}

	/* A replay is served past its end. */
	if (loop->ended && (loop->options.live || pt_reader_result(loop->options.reader, NULL) < 0))
		stop(loop);
	if (!loop->ready && !loop->stopping && pt_dispatcher_status(loop->dispatcher))
		open_for_business(loop);
	leave_if_done(loop);
}

static void on_request(void *context, struct pt_client *client,
		       const struct pt_http_request *request)
{
	struct pt_loop *loop = context;

	pt_route_request(loop->dispatcher, client, request);
}

static void on_relief(void *context)
{
	struct pt_loop *loop = context;

	pt_dispatcher_nudge(loop->dispatcher);
	leave_if_done(loop);
}

static void log_for_libevent(int severity, const char *message)
{
	pt_log(severity >= EVENT_LOG_WARN ? LOG_WARNING : LOG_DEBUG, "libevent: %s", message);
}

static int add_events(struct pt_loop *loop, struct pt_error *err)
{
	sigset_t signals = taken_signals();

	loop->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (loop->signal_fd < 0)
		return pt_fail(err, pt_errno(), "cannot make a signalfd: %m");

	loop->signals =
		event_new(loop->base, loop->signal_fd, EV_READ | EV_PERSIST, on_signal, loop);
	loop->news = event_new(loop->base, pt_worker_news_fd(loop->options.worker),
			       EV_READ | EV_PERSIST, on_news, loop);
	loop->report = event_new(loop->base, -1, EV_PERSIST, on_report, loop);
	if (!loop->signals || !loop->news || !loop->report || event_add(loop->signals, NULL) < 0 ||
	    event_add(loop->news, NULL) < 0)
		return pt_fail_memory(err);
	return 0;
}

PT_DEFINE_AUTO(pt_loop);

int pt_loop_new(const struct pt_loop_options *options, struct pt_loop **ret, struct pt_error *err)
{
	PT_AUTO_FD listen_fd = options->listen_fd;

	PT_AUTO(pt_loop) loop = calloc(1, sizeof(*loop));
	if (!loop)
		return pt_fail_memory(err);
	loop->options = *options;
	loop->signal_fd = -1;

	event_set_log_callback(log_for_libevent);
	loop->base = event_base_new();
	if (!loop->base)
		return pt_fail(err, pt_errno(), "cannot make an event loop: %m");

	struct pt_server_handlers handlers = { on_request, on_relief, loop, "perftapd" };
	int r = pt_server_new(loop->base, PT_MOVE_FD(listen_fd), &handlers, &loop->server, err);
	if (r >= 0)
		r = add_events(loop, err);
	if (r < 0)
		return r;
	if (pt_dispatcher_new(loop->base, loop->server, options->worker, &loop->dispatcher) < 0)
		return pt_fail_memory(err);
	*ret = PT_MOVE(loop);
	return 0;
}

int pt_loop_run(struct pt_loop *loop, struct pt_error *err)
{
	int r = event_base_dispatch(loop->base);

	/* Now, while the worker's descriptor is still open. */
	event_del(loop->news);
	if (r < 0)
		return pt_fail(err, pt_errno(), "the event loop failed: %m");
	if (loop->out_of_memory)
		return pt_fail(err, -ENOMEM,
			       "out of memory for the history; lower memory in perftap.conf, or "
			       "raise this process's limit");
	return pt_reader_result(loop->options.reader, err);
}

void pt_loop_free(struct pt_loop *loop)
{
	if (!loop)
		return;

	struct event *events[] = { loop->signals, loop->news, loop->report };
	for (size_t i = 0; i < PT_COUNT(events); i++)
		if (events[i])
			event_free(events[i]);
	pt_server_free(loop->server);
	pt_dispatcher_free(loop->dispatcher);
	if (loop->base)
		event_base_free(loop->base);
	pt_close(&loop->signal_fd);
	free(loop);
}
