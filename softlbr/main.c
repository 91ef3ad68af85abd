/* perftap-softlbr: branch stacks where the CPU records none. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "softlbr/sampler.h"
#include "softlbr/target.h"

#define EXIT_USAGE 2
#define LASTING_REFUSALS 10 /* Fewer may be by chance, as around an exec. */

static const char usage[] =
	"Usage: perftap-softlbr [OPTION]... (-p PID | --unit NAME | -- COMMAND...)\n"
	"Records branch stacks on a machine whose CPU offers none.\n"
	"\n"
	"  -p, --pid PID         profile a process, with its new threads and children\n"
	"      --unit NAME       profile a systemd unit\n"
	"  -o, --output FILE     write this file, or - for a pipe (default: perf.data)\n"
	"      --feed SOCKET     send the branches to perftapd instead\n"
	"      --overhead 2%     the most time for which threads are stopped\n"
	"      --depth 512       taken branches to follow from each stop\n"
	"      --duration TIME   end after that long, such as 30s\n"
	"  -h, --help\n"
	"      --version\n";

struct options {
	const char *output, *feed, *unit;
	uint64_t pid, depth, duration_ms;
	double overhead;
	char **command;
};

static int parse_overhead(const char *text, double *ret, struct pt_error *err)
{
	char *end;
	double percent = strtod(text, &end);

	if (!(percent >= 0.01 && percent <= 100) || (*end && !pt_streq(end, "%")))
		return pt_fail(err, -EINVAL, "--overhead is '%s'; give 0.01%% to 100%%", text);
	*ret = percent / 100;
	return 0;
}

static int parse_count(const char *name, const char *text, uint64_t most, uint64_t *ret,
		       struct pt_error *err)
{
	if (pt_parse_u64(text, ret) < 0 || !*ret || *ret > most)
		return pt_fail(err, -EINVAL, "%s is '%s'; give a number from 1 to %" PRIu64, name,
			       text, most);
	return 0;
}

/* Returns 1 if the option was all that there was to do. */
static int take_option(int letter, struct options *options, struct pt_error *err)
{
	switch (letter) {
	case 'p':
		return parse_count("--pid", optarg, INT32_MAX, &options->pid, err);
	case 'u':
		options->unit = optarg;
		if (!*optarg || strchr(optarg, '/'))
			return pt_fail(err, -EINVAL, "'%s' is not the name of a unit", optarg);
		return 0;
	case 'o':
		options->output = optarg;
		return 0;
	case 'f':
		options->feed = optarg;
		return 0;
	case 'b':
		return parse_overhead(optarg, &options->overhead, err);
	case 'd':
		return parse_count("--depth", optarg, PT_RUN_MAX_DEPTH, &options->depth, err);
	case 't':
		if (pt_parse_duration(optarg, &options->duration_ms) < 0 || !options->duration_ms)
			return pt_fail(err, -EINVAL, "--duration is '%s'; give one like 30s",
				       optarg);
		return 0;
	case 'h':
		fputs(usage, stdout);
		return 1;
	case 'V':
		puts("perftap-softlbr " PACKAGE_VERSION);
		return 1;
	default:
		return pt_fail(err, -EINVAL, "see perftap-softlbr --help");
	}
}

static int parse_options(int argc, char **argv, struct options *options, struct pt_error *err)
{
	static const struct option names[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "unit", required_argument, NULL, 'u' },
		{ "output", required_argument, NULL, 'o' },
		{ "feed", required_argument, NULL, 'f' },
		{ "overhead", required_argument, NULL, 'b' },
		{ "depth", required_argument, NULL, 'd' },
		{ "duration", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};
	int targets = 0;

	for (int letter; (letter = getopt_long(argc, argv, "+p:o:h", names, NULL)) != -1;) {
		int r = take_option(letter, options, err);
		if (r != 0)
			return r;
		targets += letter == 'p' || letter == 'u';
	}
	options->command = argv + optind;
	if (targets + (optind < argc) != 1)
		return pt_fail(err, -EINVAL, "give one of -p PID, --unit NAME and -- COMMAND");
	if (options->output && options->feed)
		return pt_fail(err, -EINVAL, "give either -o or --feed");
	options->output = options->feed ?: options->output ?: "perf.data";
	return 0;
}

static int open_target(const struct options *options, struct pt_target *target,
		       struct pt_error *err)
{
	if (options->pid)
		return pt_target_open_process(target, options->pid, err);
	if (options->unit)
		return pt_target_open_unit(target, options->unit, err);
	return pt_target_open_command(target, options->command, pt_streq(options->output, "-"),
				      err);
}

/* Returns a descriptor that is readable once we are asked to end. */
static int take_signals(void)
{
	sigset_t ending, blocked;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* Not under nohup. */
		sigaddset(&ending, SIGHUP);
	blocked = ending;
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	return signalfd(-1, &ending, SFD_CLOEXEC);
}

static const struct {
	const char *cause, *cure;
} refusals[PT_STOP_RESULTS] = {
	[PT_STOP_MISSED] = { "slept, ended or took a signal first" },
	[PT_STOP_TRACED] = { "was already traced", "detach its debugger or tracer" },
	[PT_STOP_DENIED] = { "was not yours to trace", "run as root, with CAP_SYS_PTRACE" },
	[PT_STOP_NO_SIGNAL] = { "had no signal to spare",
				"it must ignore SIGURG or SIGWINCH, and not block it" },
	[PT_STOP_NOT_64_BIT] = { "ran 32-bit code", "only 64-bit code can be followed" },
	[PT_STOP_SPARED] = { "was likely to get a signal that it ignores",
			     "stopping it then could interrupt another thread's call" },
};

/* A service's final report may be months away. */
static void tell_of_refusals(const struct pt_sampler_totals *totals, bool *told)
{
	for (size_t i = 0; i < PT_STOP_RESULTS; i++) {
		if (told[i] || !refusals[i].cure || totals->stops[i] < LASTING_REFUSALS)
			continue;
		pt_log(LOG_WARNING, "thread %u is left out, as it %s; %s", totals->last_tids[i],
		       refusals[i].cause, refusals[i].cure);
		told[i] = true;
	}
}

/* Returns the exit status, or -errno. */
static int sample(struct pt_sampler *sampler, const struct pt_target *target, int watch_fd,
		  int signal_fd, uint64_t duration_ms, struct pt_error *err)
{
	struct pollfd fds[] = { { signal_fd, POLLIN }, target->news, { watch_fd, POLLIN } };
	uint64_t start_ns = pt_now_ns();
	bool told[PT_STOP_RESULTS] = {};

	for (;;) {
		int status = 0, more = pt_sampler_work(sampler, err);
		if (more < 0)
			return more;
		tell_of_refusals(pt_sampler_totals(sampler), told);

		uint64_t spent_ms = (pt_now_ns() - start_ns) / PT_NS_PER_MS;
		if (duration_ms && spent_ms >= duration_ms)
			return 0;

		int wait_ms = duration_ms ? (int)pt_min(duration_ms - spent_ms, INT32_MAX) : -1;
		if (poll(fds, PT_COUNT(fds), more ? 0 : wait_ms) < 0 && errno != EINTR)
			return pt_fail(err, pt_errno(), "cannot wait: %m");
		if ((fds[1].revents && pt_target_has_ended(target, &status)) || fds[0].revents)
			return status;
	}
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

static void tell_of_omissions(uint64_t count, const char *who, const char *cause)
{
	if (count)
		pt_log(LOG_INFO, "%" PRIu64 " samples were left out, as the %s %s", count, who,
		       cause);
}

static void summarise(const struct pt_sampler_totals *totals)
{
	const uint64_t *runs = totals->runs, *stops = totals->stops, done = stops[PT_STOP_DONE];

	pt_log(LOG_INFO,
	       "%" PRIu64 " taken branches from %" PRIu64 " stops, which took %.1f ms: "
	       "%.2f%% of %.2f s of CPU time",
	       totals->branches, done, totals->held_ns / 1e6,
	       percent(totals->held_ns, totals->cpu_ns), totals->cpu_ns / 1e9);
	pt_log(LOG_INFO,
	       "%.1f%% of runs were cut short: %" PRIu64 " by a system call, %" PRIu64
	       " by an instruction, %" PRIu64 " by unreadable memory, %" PRIu64 " by their length",
	       percent(done - runs[PT_RUN_FULL], done), runs[PT_RUN_SYSCALL],
	       runs[PT_RUN_INSTRUCTION], runs[PT_RUN_MEMORY], runs[PT_RUN_TOO_LONG]);
	for (size_t i = PT_STOP_MISSED; i < PT_STOP_RESULTS; i++)
		tell_of_omissions(stops[i], "thread", refusals[i].cause);
	tell_of_omissions(totals->dropped, "daemon", "did not take them");
}

static int profile(const struct options *options, struct pt_error *err)
{
	PT_SCOPED(pt_target) target = PT_TARGET_NONE;
	PT_AUTO(pt_watch) watch = NULL;
	PT_AUTO(pt_output) output = NULL;
	PT_AUTO(pt_sampler) sampler = NULL;
	struct pt_pace pace;

	int r = open_target(options, &target, err);
	if (r < 0)
		return r;

	PT_AUTO_FD signal_fd = take_signals();
	if (signal_fd < 0)
		return pt_fail(err, pt_errno(), "cannot take signals: %m");
	pt_pace_init(&pace, options->overhead, pt_now_ns());

	r = pt_watch_new(pace.tick_ns, &watch, err)
		?: pt_target_watch(&target, watch, err)
		?: pt_output_new(options->output, options->feed, options->depth, &output, err)
		?: pt_sampler_new(watch, output, &pace, options->depth, &sampler, err)
		?: pt_target_start(&target, err);
	if (r < 0)
		return r;

	int status =
		sample(sampler, &target, pt_watch_fd(watch), signal_fd, options->duration_ms, err);
	r = pt_output_finish(output, err);
	if (status < 0 || r < 0)
		return r ?: status;

	const struct pt_sampler_totals *totals = pt_sampler_totals(sampler);
	summarise(totals);
	if (totals->branches)
		return status;
	pt_log(LOG_WARNING, "no branches were recorded; profile a busy target, or for longer");
	return target.command ? status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	struct options options = { .depth = 512, .overhead = 0.02 };
	struct pt_error err;

	int r = parse_options(argc, argv, &options, &err);
	if (r > 0)
		return EXIT_SUCCESS;
	if (r == 0)
		r = profile(&options, &err);
	if (r >= 0)
		return r;
	pt_log(LOG_ERR, "%s", err.message);
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
