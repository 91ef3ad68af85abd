#include "daemon/reader.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/socket.h"
#include "daemon/systemd.h"
#include "source/live.h"

struct pt_reader {
	struct pt_reader_options options;
	struct pt_collector *collector;
	struct pt_socket_name *feed;
	pthread_t thread;
	bool started;

	int wake_fd;
	atomic_bool reload, stop, progressed, ended;

	/* Added to a replayed window's end, it gives the monotonic time to hand it over. */
	int64_t pace_offset_ms;
	bool paced;

	int result;
	struct pt_error error;
};

static void note_progress(struct pt_reader *reader)
{
	eventfd_t count;

	eventfd_read(reader->wake_fd, &count);
	reader->progressed = true;
}

static void wait_for_window(struct pt_reader *reader, int64_t sealed_ms)
{
	struct pollfd wakeup = { .fd = reader->wake_fd, .events = POLLIN };

	while (!reader->stop) {
		int64_t left_ms = sealed_ms + reader->pace_offset_ms - pt_now_ns() / PT_NS_PER_MS;

		if (!reader->paced) {
			reader->pace_offset_ms -= left_ms;
			reader->paced = true;
			return;
		}
		if (left_ms <= 0)
			return;
		poll(&wakeup, 1, (int)pt_min(left_ms, INT_MAX));
		note_progress(reader);
	}
}

static int take_batch(void *context, struct pt_batch *batch)
{
	struct pt_reader *reader = context;

	if (reader->options.realtime && pt_batch_sealed_ms(batch))
		wait_for_window(reader, (int64_t)pt_batch_sealed_ms(batch));
	return pt_worker_add_batch(reader->options.worker, batch);
}

static int set_feed(struct pt_reader *reader, const char *path, struct pt_error *err)
{
	PT_AUTO(pt_socket_name) name = NULL;
	int fd = -1;

	if (pt_streq(path, pt_socket_name_path(reader->feed)))
		return 0;

	int r = *path ? pt_socket_listen(path, 0600, &fd, &name, err) : 0;
	if (r >= 0)
		r = pt_live_set_feed(reader->options.source, fd, err);
	if (r < 0)
		return pt_fail(err, r, "cannot open the feed: %s", err->message);
	pt_socket_name_free(reader->feed);
	reader->feed = PT_MOVE(name);
	return 0;
}

static void reload(struct pt_reader *reader)
{
	struct pt_error err;

	if (pt_live_reload(reader->options.source, pt_collector_sink(reader->collector), &err) <
	    0) {
		pt_log(LOG_ERR, "keeping the old config: %s", err.message);
		return;
	}

	const struct pt_config *config = pt_opener_config(reader->options.opener);
	struct pt_budget budget = pt_budget_split(config->memory_bytes);
	pt_collector_configure(reader->collector, config->window_ms, budget.held_bytes);
	pt_objects_set_memory(reader->options.objects, budget.tables_bytes);
	pt_worker_set_memory(reader->options.worker, config->memory_bytes);
	if (set_feed(reader, config->feed_path, &err) < 0)
		pt_log(LOG_ERR, "reloaded the config, but %s", err.message);
	else
		pt_log(LOG_INFO, "reloaded the config");
}

static void *read_source(void *context)
{
	struct pt_reader *reader = context;
	bool stopped = false;

	pthread_setname_np(pthread_self(), "perftapd-reader");
	do {
		note_progress(reader);
		if (!stopped && reader->stop) {
			pt_source_stop(reader->options.source);
			stopped = true;
		}
		if (!stopped && atomic_exchange(&reader->reload, false)) {
			pt_systemd_reloading();
			reload(reader);
			pt_systemd_ready();
		}
		reader->result =
			pt_collector_step(reader->collector, reader->wake_fd, &reader->error);
	} while (reader->result > 0);

	if (*reader->options.source->warning)
		pt_log(LOG_WARNING, "%s", reader->options.source->warning);
	reader->ended = true;
	pt_worker_end(reader->options.worker);
	return NULL;
}

PT_DEFINE_AUTO(pt_reader);

int pt_reader_new(const struct pt_reader_options *options, struct pt_reader **ret,
		  struct pt_error *err)
{
	const struct pt_config *config = options->config;

	PT_AUTO(pt_reader) reader = calloc(1, sizeof(*reader));
	if (!reader)
		return pt_fail_memory(err);

	reader->options = *options;
	reader->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (reader->wake_fd < 0)
		return pt_fail(err, pt_errno(), "cannot make an eventfd: %m");

	struct pt_collector_options collecting = {
		.source = options->source,
		.objects = options->objects,
		.window_ms = config->window_ms,
		.held_bytes = pt_budget_split(config->memory_bytes).held_bytes,
		.take = take_batch,
		.context = reader,
	};
	int r = options->opener ? set_feed(reader, config->feed_path, err) : 0;
	if (r >= 0)
		r = pt_collector_new(&collecting, &reader->collector, err);
	if (r < 0)
		return r;

	r = pthread_create(&reader->thread, NULL, read_source, reader);
	if (r)
		return pt_fail(err, -r, "cannot start the reader: %s", strerror(r));
	reader->started = true;
	*ret = PT_MOVE(reader);
	return 0;
}

void pt_reader_free(struct pt_reader *reader)
{
	if (!reader)
		return;
	if (reader->started) {
		pt_reader_stop(reader);
		pthread_join(reader->thread, NULL);
	}
	pt_collector_free(reader->collector);
	pt_socket_name_free(reader->feed);
	pt_close(&reader->wake_fd);
	free(reader);
}

void pt_reader_reload(struct pt_reader *reader)
{
	reader->reload = true;
	eventfd_write(reader->wake_fd, 1);
}

void pt_reader_stop(struct pt_reader *reader)
{
	reader->stop = true;
	eventfd_write(reader->wake_fd, 1);
}

bool pt_reader_progressed(struct pt_reader *reader)
{
	bool progressed = atomic_exchange(&reader->progressed, false);

	eventfd_write(reader->wake_fd, 1);
	return progressed || reader->ended;
}

int pt_reader_result(const struct pt_reader *reader, struct pt_error *err)
{
	return reader->result < 0 ? pt_fail(err, reader->result, "%s", reader->error.message) : 0;
}
