#include "daemon/daemon.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/check.h"
#include "daemon/loop.h"
#include "daemon/options.h"
#include "daemon/socket.h"
#include "daemon/systemd.h"
#include "source/live.h"
#include "source/recording.h"

#define EXIT_USAGE 2

struct daemon {
	int listen_fd;
	struct pt_socket_name *socket_name;
	struct pt_opener *opener;
	struct pt_config *replay_config;
	struct pt_source *source;
	struct pt_objects *objects;
	struct pt_worker *worker;
	struct pt_reader *reader;
	struct pt_loop *loop;
};

static void daemon_clear(struct daemon *daemon)
{
	pt_socket_name_free(daemon->socket_name);
	pt_close(&daemon->listen_fd);
	pt_reader_free(daemon->reader);
	pt_worker_free(daemon->worker);
	pt_loop_free(daemon->loop);
	pt_objects_free(daemon->objects);
	pt_source_free(daemon->source);
	free(daemon->replay_config);
	pt_opener_free(daemon->opener);
}

/* Left alone, glibc gives each thread a heap that only it can reuse, and after the first large free
 * stops returning blocks of that size to the kernel. */
static void tune_malloc(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * PT_KIB);
	mallopt(M_TRIM_THRESHOLD,
		2 * PT_MIB); /* Each window's batch reuses the last one's pages. */
}

/* The opener starts with the privileges that we then give up. A recording is opened before signals
 * are blocked, as a pipe may keep us waiting. */
static int load_config(struct daemon *daemon, const struct pt_daemon_options *options,
		       struct pt_error *err)
{
	if (!options->replay)
		return pt_opener_new(&options->origin, -1, &daemon->opener, err);

	int r = pt_config_load(&options->origin, &daemon->replay_config, err);
	return r < 0 ? r : pt_recording_open(options->replay, &daemon->source, err);
}

static int open_socket(struct daemon *daemon, const char *path, struct pt_error *err)
{
	if (daemon->listen_fd >= 0)
		return 0;
	if (pt_streq(path, PT_SOCKET_PATH))
		mkdir(PT_SOCKET_FOLDER, 0755); /* If it fails, listening says why. */
	return pt_socket_listen(path, 0660, &daemon->listen_fd, &daemon->socket_name, err);
}

static int confine(struct pt_error *err)
{
	int r = pt_drop_privileges(err);

	/* Our memory holds copies of other programs' stacks: no core dump, and no debugger. */
	if (r >= 0 && prctl(PR_SET_DUMPABLE, 0) < 0)
		return pt_fail(err, pt_errno(), "cannot turn off core dumps: %m");
	return r;
}

static int start_threads(struct daemon *daemon, const struct pt_daemon_options *options,
			 struct pt_error *err)
{
	const struct pt_config *config =
		daemon->opener ? pt_opener_config(daemon->opener) : daemon->replay_config;
	struct pt_objects_options objects = {
		.source = daemon->source,
		.files_socket = daemon->opener ? pt_opener_files_socket(daemon->opener) : -1,
		.symbol_paths = options->symbols.items,
		.n_symbol_paths = options->symbols.count,
		.memory_bytes = pt_budget_split(config->memory_bytes).tables_bytes,
	};

	int r = pt_objects_new(&objects, &daemon->objects, err);
	if (r >= 0)
		r = pt_worker_new(daemon->objects, config->memory_bytes, &daemon->worker, err);
	if (r < 0)
		return r;

	struct pt_reader_options reader = {
		.config = config,
		.opener = daemon->opener,
		.source = daemon->source,
		.objects = daemon->objects,
		.worker = daemon->worker,
		.realtime = options->realtime,
	};
	return pt_reader_new(&reader, &daemon->reader, err);
}

static int serve(const struct pt_daemon_options *options, struct pt_error *err)
{
	PT_SCOPED(daemon) daemon = { .listen_fd = -1 };

	tune_malloc();
	signal(SIGPIPE, SIG_IGN);
	int r = pt_systemd_take_socket(&daemon.listen_fd, err);
	if (r >= 0)
		r = load_config(&daemon, options, err);
	pt_loop_block_signals();
	if (r >= 0)
		r = open_socket(&daemon, options->socket_path, err);
	if (r >= 0)
		r = confine(err);
	if (r >= 0 && daemon.opener)
		r = pt_live_open(daemon.opener, false, &daemon.source, err);
	if (r >= 0)
		r = start_threads(&daemon, options, err);
	if (r < 0)
		return r;

	struct pt_loop_options loop = {
		.listen_fd = PT_MOVE_FD(daemon.listen_fd),
		.socket_path = pt_socket_name_path(daemon.socket_name),
		.live = !options->replay,
		.reader = daemon.reader,
		.worker = daemon.worker,
	};
	r = pt_loop_new(&loop, &daemon.loop, err);
	return r < 0 ? r : pt_loop_run(daemon.loop, err);
}

static int run(const struct pt_daemon_options *options, struct pt_error *err)
{
	switch (options->mode) {
	case PT_DAEMON_HELP:
		fputs(pt_daemon_help, stdout);
		return 0;
	case PT_DAEMON_VERSION:
		puts("perftapd " PACKAGE_VERSION);
		return 0;
	case PT_DAEMON_CHECK:
		return pt_check_events(&options->origin, err);
	case PT_DAEMON_CHECK_CONFIG:
		return pt_check_config(&options->origin, err);
	default:
		return serve(options, err);
	}
}

int pt_daemon_main(int argc, char **argv)
{
	PT_SCOPED(pt_daemon_options) options = { 0 };
	struct pt_error err;

	pt_systemd_use_journal();
	int r = pt_daemon_options_parse(&options, argc, argv, &err);
	if (r >= 0)
		r = run(&options, &err);
	if (r >= 0)
		return EXIT_SUCCESS;
	pt_log(LOG_ERR, "%s", err.message);
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
