/* The backend that runs the daemon's pipeline in this process, to its end, and then answers. */
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "cli/backend.h"
#include "cli/child.h"
#include "cli/page.h"
#include "source/live.h"
#include "source/recording.h"

#define RECORDING_WINDOW_MS 1000
#define HALF_DAY_MS (UINT64_C(12) * 3600 * 1000)
#define PROGRESS_DELAY_NS (400 * PT_NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * PT_NS_PER_MS)

struct local {
	struct pt_backend backend;
	PT_VEC(const char *) symbols, specs;
	uint64_t memory_bytes;
	struct pt_child child;
	struct pt_opener *opener;
	struct pt_source *source;
	struct pt_objects *objects;
	struct pt_history *history;
	struct pt_collector *collector;
	int signal_fd; /* What ends the collecting; -1 for a file, which is simply interrupted. */
	sigset_t old_mask;
};

static int ask(struct pt_backend *backend, const struct pt_keys *keys, struct pt_reply *reply,
	       struct pt_error *err)
{
	struct local *local = pt_container_of(backend, struct local, backend);

	if (!keys) {
		struct pt_serving serving = { .memory_bytes = local->memory_bytes };
		PT_AUTO(pt_status) status = NULL;

		if (pt_status_new(local->history, &status) < 0)
			return pt_fail_memory(err);
		return pt_reply_status(status, &serving, reply, err);
	}

	PT_SCOPED(pt_query) query = { .route = PT_ROUTE_PROFILE };
	int r = pt_keys_to_query(keys, &query, err);
	return r < 0 ? r : pt_reply_profile(local->history, &query, reply, err);
}

static void restore_signals(struct local *local)
{
	if (local->signal_fd < 0)
		return;
	/* Ignoring it drops one that is pending. */
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	signal(SIGALRM, SIG_IGN);
	pt_close(&local->signal_fd);
	pthread_sigmask(SIG_SETMASK, &local->old_mask, NULL);
}

static void local_free(struct local *local)
{
	if (!local)
		return;
	restore_signals(local);
	pt_collector_free(local->collector);
	pt_history_free(local->history);
	pt_objects_free(local->objects);
	pt_source_free(local->source);
	pt_opener_free(local->opener);
	pt_child_clear(&local->child);
	pt_vec_clear(&local->symbols);
	pt_vec_clear(&local->specs);
	free(local);
}
PT_DEFINE_AUTO(local);

static void release(struct pt_backend *backend)
{
	local_free(pt_container_of(backend, struct local, backend));
}

static int read_options(struct local *local, const struct pt_keys *own, struct pt_error *err)
{
	pt_for_each(key, &own->list) {
		int r = 0;

		if (pt_streq(key->name, "symbols")) {
			if (access(key->value, R_OK) < 0)
				return pt_fail(err, -EINVAL, "cannot read --symbols %s: %m",
					       key->value);
			r = pt_vec_push(&local->symbols, key->value);
		} else if (pt_streq(key->name, "sample")) {
			r = pt_vec_push(&local->specs, key->value);
		} else if (pt_streq(key->name, "memory") &&
			   pt_parse_size(key->value, &local->memory_bytes) < 0) {
			return pt_fail(err, -EINVAL, "--memory is \"%s\"; use a size such as 512M",
				       key->value);
		}
		if (r < 0)
			return pt_fail_memory(err);
	}
	return 0;
}

/* Call before any thread starts. */
static int catch_signals(struct local *local, struct pt_error *err)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGCHLD, SIGALRM };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < PT_COUNT(signals); i++)
		sigaddset(&set, signals[i]);
	local->signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (local->signal_fd < 0)
		return pt_fail(err, pt_errno(), "cannot catch signals: %m");
	pthread_sigmask(SIG_BLOCK, &set, &local->old_mask);
	return 0;
}

/* Returns whether a signal has come that ends the collecting. */
static bool take_signals(struct local *local)
{
	struct signalfd_siginfo info;
	bool end = false;

	while (local->signal_fd >= 0 && read(local->signal_fd, &info, sizeof(info)) > 0) {
		if (info.ssi_signo == SIGCHLD)
			end |= pt_child_reap(&local->child);
		else if (!local->child.pid)
			end = true;
		else if (info.ssi_code != SI_KERNEL) /* The terminal has told the command too. */
			kill(local->child.pid, (int)info.ssi_signo);
	}
	return end;
}

static int open_recording(struct local *local, const char *path, struct pt_error *err)
{
	bool is_stdin = pt_streq(path, "-");
	struct stat file;

	if (is_stdin && isatty(STDIN_FILENO))
		return pt_fail(err, -EINVAL,
			       "-i - needs a pipe, such as from \"perf record -o -\"");
	int r = pt_recording_open(path, &local->source, err);
	if (r < 0)
		return r;

	/* Ctrl-C is how a person ends "perf record -o - | perftap report -i -". */
	r = is_stdin ? fstat(STDIN_FILENO, &file) : stat(path, &file);
	return r == 0 && S_ISREG(file.st_mode) ? 0 : catch_signals(local, err);
}

static int open_live(struct local *local, const struct pt_local_options *options,
		     struct pt_error *err)
{
	static const char *const branches = "taken-branches/name=branches,branch-type=any/";
	struct pt_config_origin origin = { .purpose = PT_PURPOSE_CLOSE_LOOK,
					   .specs = local->specs.items,
					   .n_specs = local->specs.count };
	int r = 0;

	if (!origin.n_specs && pt_view_is_of_branches(options->query->view)) {
		origin.specs = &branches;
		origin.n_specs = 1;
	}
	if (options->argv)
		r = pt_child_fork(&local->child, options->argv, options->keep_stdout, err);
	if (r >= 0)
		r = catch_signals(local, err);
	if (r >= 0)
		r = pt_opener_new(&origin, options->argv ? local->child.pid : -1, &local->opener,
				  err);
	if (r < 0)
		return r;

	/* Capabilities last until the rings are mapped, which at this rate are large. */
	pt_raise_limits();
	r = pt_live_open(local->opener, false, &local->source, err);
	return r < 0 ? r : pt_drop_privileges(err);
}

static int take_batch(void *context, struct pt_batch *batch)
{
	struct local *local = context;

	/* In a recording, HH:MM is the nearest such time to its end. */
	if (!local->source->live && pt_batch_sealed_ms(batch))
		local->backend.now_ms = pt_batch_sealed_ms(batch) + HALF_DAY_MS;
	return pt_history_take(local->history, batch);
}

static int build_pipeline(struct local *local, bool whole, struct pt_error *err)
{
	struct pt_budget budget = pt_budget_split(local->memory_bytes);
	struct pt_objects_options objects = {
		.source = local->source,
		.files_socket = local->opener ? pt_opener_files_socket(local->opener) : -1,
		.symbol_paths = local->symbols.items,
		.n_symbol_paths = local->symbols.count,
		.memory_bytes = budget.tables_bytes,
	};

	int r = pt_objects_new(&objects, &local->objects, err);
	if (r >= 0)
		r = pt_history_new(local->objects, budget.history_bytes, &local->history, err);
	if (r < 0)
		return r;

	struct pt_collector_options collector = {
		.source = local->source,
		.objects = local->objects,
		.window_ms = local->opener ? pt_opener_config(local->opener)->window_ms
					   : RECORDING_WINDOW_MS,
		.held_bytes = budget.held_bytes,
		.whole = whole,
		.take = take_batch,
		.context = local,
	};
	return pt_collector_new(&collector, &local->collector, err);
}

static int start_sampling(struct local *local, const struct pt_local_options *options,
			  struct pt_error *err)
{
	struct itimerval timer = { .it_value = { .tv_sec = options->duration_ms / 1000,
						 .tv_usec = options->duration_ms % 1000 * 1000 } };
	struct pt_stream_cursor unused;

	int r = pt_stream_start(local->history, options->query, &unused, err);
	if (r < 0)
		return r;
	if (options->argv)
		return pt_child_release(&local->child, options->argv[0], err);
	if (setitimer(ITIMER_REAL, &timer, NULL) < 0)
		return pt_fail(err, pt_errno(), "cannot set a timer: %m");
	return 0;
}

static void show_progress(const struct local *local, uint64_t duration_ms, uint64_t elapsed_ns)
{
	const struct pt_source *source = local->source;

	if (source->live)
		fprintf(stderr, "\rSampling: %.0f of %.0f s\033[K", (double)elapsed_ns / 1e9,
			(double)duration_ms / 1e3);
	else if (source->progress >= 0)
		fprintf(stderr, "\rReading: %.0f%%\033[K", source->progress * 100);
	else
		fprintf(stderr, "\rReading: %.1f MiB\033[K",
			(double)source->totals.record_bytes / PT_MIB);
}

static int collect(struct local *local, const struct pt_local_options *options,
		   struct pt_error *err)
{
	/* A command has the terminal to itself. */
	bool shows_progress = !options->argv && pt_terminal_is_capable(STDERR_FILENO),
	     shown = false;
	uint64_t start_ns = pt_now_ns(), due_ns = start_ns + PROGRESS_DELAY_NS;
	int r;

	while ((r = pt_collector_step(local->collector, local->signal_fd, err)) > 0) {
		if (take_signals(local))
			pt_source_stop(local->source);
		if (shows_progress && pt_now_ns() >= due_ns) {
			show_progress(local, options->duration_ms, pt_now_ns() - start_ns);
			due_ns = pt_now_ns() + PROGRESS_INTERVAL_NS;
			shown = true;
		}
	}
	if (shown)
		fputs("\r\033[K", stderr);
	return r;
}

int pt_local_new(const struct pt_local_options *options, struct pt_backend **ret,
		 struct pt_error *err)
{
	PT_AUTO(local) local = malloc(sizeof(*local));
	if (!local)
		return pt_fail_memory(err);
	*local = (struct local){ .backend = { .ask = ask, .free = release, .cancel_fd = -1 },
				 .signal_fd = -1 };

	int r = read_options(local, options->own, err);
	if (r >= 0)
		r = options->input ? open_recording(local, options->input, err)
				   : open_live(local, options, err);
	if (r >= 0)
		r = build_pipeline(local, options->whole, err);
	if (r >= 0 && !options->input)
		r = start_sampling(local, options, err);
	if (r >= 0)
		r = collect(local, options, err);
	if (r < 0)
		return r;

	restore_signals(local);
	local->backend.exit_status = local->child.status;
	*ret = &PT_MOVE(local)->backend;
	return 0;
}
