#include "daemon/options.h"

#include <getopt.h>

const char pt_daemon_help[] =
	"Usage: perftapd [-c FILE] [-e SPEC]... [OPTION]...\n"
	"       perftapd --replay FILE [--realtime] [--symbols PATH]... [OPTION]...\n"
	"\n"
	"Samples the whole machine, and serves its profiles on a Unix socket.\n"
	"\n"
	"  -c, --config FILE    read FILE in place of the installed perftap.conf\n"
	"  -e, --event SPEC     sample this in place of the file's events; repeatable\n"
	"  -s, --socket PATH    listen here (default: $PERFTAP_SOCKET, or else\n"
	"                       " PT_SOCKET_PATH ")\n"
	"      --window TIME    seal a window this often (default: 1s)\n"
	"      --memory SIZE    keep within this much memory (default: 128M)\n"
	"      --check          open the events, describe each one, and exit\n"
	"      --check-config   only read the config, and exit\n"
	"      --replay FILE    serve a perf.data recording; - is standard input\n"
	"      --realtime       replay at the speed of the recording\n"
	"      --symbols PATH   a binary of the recording, or a folder of them; repeatable\n"
	"  -h, --help           show this help\n"
	"  -V, --version        show the version\n"
	"\n"
	"Examples:\n"
	"  See what this machine can sample:\n"
	"    sudo perftapd --check\n"
	"  Sample faster than the default, on a socket of your own:\n"
	"    sudo perftapd -s /tmp/fast.sock -e 'cpu-clock/freq=997,call-graph=auto/'\n"
	"  Serve a recording as if it were happening now:\n"
	"    perftapd --replay perf.data --realtime -s /tmp/replay.sock\n"
	"\n"
	"SIGHUP reloads the config. See perftapd(8) and perftap.conf(5).\n";

enum {
	OPTION_WINDOW = 256,
	OPTION_MEMORY,
	OPTION_CHECK,
	OPTION_CHECK_CONFIG,
	OPTION_REPLAY,
	OPTION_REALTIME,
	OPTION_SYMBOLS,
};

static const struct option long_options[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "event", required_argument, NULL, 'e' },
	{ "socket", required_argument, NULL, 's' },
	{ "window", required_argument, NULL, OPTION_WINDOW },
	{ "memory", required_argument, NULL, OPTION_MEMORY },
	{ "check", no_argument, NULL, OPTION_CHECK },
	{ "check-config", no_argument, NULL, OPTION_CHECK_CONFIG },
	{ "replay", required_argument, NULL, OPTION_REPLAY },
	{ "realtime", no_argument, NULL, OPTION_REALTIME },
	{ "symbols", required_argument, NULL, OPTION_SYMBOLS },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

#define misuse(err, format, ...) \
	pt_fail(err, -EINVAL, format "; see perftapd --help", ##__VA_ARGS__)

static int set_once(const char **value, const char *name, struct pt_error *err)
{
	if (*value)
		return misuse(err, "%s is given twice", name);
	if (!*optarg)
		return misuse(err, "%s needs a value", name);
	*value = optarg;
	return 0;
}

static int take_option(struct pt_daemon_options *options, int option, const char *word,
		       struct pt_error *err)
{
	switch (option) {
	case 'c':
		return set_once(&options->origin.path, "--config", err);
	case 's':
		return set_once(&options->socket_path, "--socket", err);
	case OPTION_WINDOW:
		return set_once(&options->origin.window, "--window", err);
	case OPTION_MEMORY:
		return set_once(&options->origin.memory, "--memory", err);
	case OPTION_REPLAY:
		return set_once(&options->replay, "--replay", err);
	case 'e':
		return pt_vec_push(&options->specs, optarg) < 0 ? pt_fail_memory(err) : 0;
	case OPTION_SYMBOLS:
		return pt_vec_push(&options->symbols, optarg) < 0 ? pt_fail_memory(err) : 0;
	case OPTION_REALTIME:
		options->realtime = true;
		return 0;
	case OPTION_CHECK:
		options->mode = PT_DAEMON_CHECK;
		return 0;
	case OPTION_CHECK_CONFIG:
		options->mode = PT_DAEMON_CHECK_CONFIG;
		return 0;
	case 'h':
		options->mode = PT_DAEMON_HELP;
		return 0;
	case 'V':
		options->mode = PT_DAEMON_VERSION;
		return 0;
	case ':':
		return misuse(err, "%s needs a value", word);
	default:
		if (optopt && !pt_skip_prefix(word, "--"))
			return misuse(err, "unknown option -%c", optopt);
		return misuse(err, "unknown option %s", word);
	}
}

static int check_agreement(const struct pt_daemon_options *options, struct pt_error *err)
{
	if (options->replay && options->specs.count)
		return misuse(err, "a recording has its own events: leave out -e or --replay");
	if (options->replay && options->mode != PT_DAEMON_SERVE)
		return misuse(err, "there is nothing to check in a replay");
	if (!options->replay && options->realtime)
		return misuse(err, "--realtime needs --replay");
	if (!options->replay && options->symbols.count)
		return misuse(err, "--symbols needs --replay");
	return 0;
}

int pt_daemon_options_parse(struct pt_daemon_options *options, int argc, char **argv,
			    struct pt_error *err)
{
	for (int option;
	     (option = getopt_long(argc, argv, ":c:e:s:hV", long_options, NULL)) >= 0;) {
		int r = take_option(options, option, argv[optind - 1], err);
		if (r < 0 || options->mode == PT_DAEMON_HELP || options->mode == PT_DAEMON_VERSION)
			return r;
	}
	if (optind < argc)
		return misuse(err, "unexpected argument \"%s\"", argv[optind]);

	const char *from_environment = getenv("PERFTAP_SOCKET");
	if (!options->socket_path)
		options->socket_path =
			from_environment && *from_environment ? from_environment : PT_SOCKET_PATH;
	options->origin.purpose = PT_PURPOSE_DAEMON;
	options->origin.specs = options->specs.items;
	options->origin.n_specs = options->specs.count;
	return check_agreement(options, err);
}

void pt_daemon_options_clear(struct pt_daemon_options *options)
{
	pt_vec_clear(&options->specs);
	pt_vec_clear(&options->symbols);
}
