#include "config/config.h"

#include "base/buf.h"
#include "config/trigger.h"
#include "perf/record.h"
#include "unit.h"

#define USER (1u << PT_LEVEL_USER)
#define KERNEL (1u << PT_LEVEL_KERNEL)

static int parse_file(const char *text, size_t size, struct pt_config **ret, struct pt_error *err)
{
	const struct pt_config_origin origin = { .path = "x.conf" };
	return pt_config_parse(&origin, text, size, ret, err);
}

static struct pt_config *must_parse(const char *name, const char *text)
{
	struct pt_config *config = NULL;
	struct pt_error err;

	if (parse_file(text, strlen(text), &config, &err) < 0)
		fail_msg("row \"%s\": %s", name, err.message);
	return config;
}

static int parse_spec(const char *text, enum pt_purpose purpose, struct pt_config **ret,
		      struct pt_error *err)
{
	const struct pt_config_origin origin = { purpose, .specs = &text, .n_specs = 1 };
	return pt_config_parse(&origin, "", 0, ret, err);
}

/* A reload compares specs so, padding and all. */
static bool same_bytes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct pt_config)) == 0;
}

static void every_key_is_read(void **state)
{
	PT_AUTO_FREE struct pt_config *config = must_parse(
		"all", "[daemon]\nwindow = 250ms\nmemory = 1G\nring-size = 2M\nfeed = /run/feed\n"
		       "[event a]\nsource = cycles\nperiod = 1009\ncall-graph = dwarf\n"
		       "stack-size = 64K\nbranch-type = any_call+cond\nlevels = user+kernel\n"
		       "cgroup = '/a ;b #c'\ncpus = 0-2,70\noptional = yes\n");
	const struct pt_spec *spec = &config->events[0];

	assert_int_equal(config->window_ms, 250);
	assert_int_equal(config->memory_bytes, 1024 * PT_MIB);
	assert_int_equal(config->ring_bytes, 2 * PT_MIB);
	assert_string_equal(config->feed_path, "/run/feed");
	assert_int_equal(config->n_events, 1);
	assert_string_equal(spec->name, "a");
	assert_string_equal(spec->source, "cycles");
	assert_string_equal(spec->cgroup, "/a ;b #c");
	assert_int_equal(spec->period, 1009);
	assert_int_equal(spec->freq, 0);
	assert_int_equal(spec->call_graph, PT_CALL_GRAPH_DWARF);
	assert_int_equal(spec->stack_size, 65528);
	assert_int_equal(spec->branch_type, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_COND);
	assert_int_equal(spec->levels, USER | KERNEL);
	assert_int_equal(spec->cpus.bits[0], 7);
	assert_int_equal(spec->cpus.bits[1], 1 << 6);
	assert_true(spec->optional);
}

static void files_as_people_save_them(void **state)
{
#define LINES(end)                                                                                \
	"[daemon]" end "window = 2s" end "[event a]" end "source = cpu-clock" end "call-graph = " \
	"fp"
	static const struct {
		const char *name, *text;
	} rows[] = {
		{ "no last newline", LINES("\n") },
		{ "CRLF", LINES("\r\n") "\r\n" },
		{ "CR", LINES("\r") },
		{ "byte-order mark", "\xef\xbb\xbf" LINES("\n") },
		{ "mark and comment", "\xef\xbb\xbf# Ours\n" LINES("\n") },
		{ "a mark in each joined file", LINES("\n\xef\xbb\xbf") },
		{ "indented", "  " LINES("\n\t") },
		{ "blank lines", LINES(" \n\n \t\n") },
		{ "; comments", LINES(" ; it's [so] = x\n") " ;" },
		{ "# comments", LINES("\t# \"so\n") " #" },
		{ "Latin-1 comments", LINES(" ; caf\xe9\n") },
		{ "tabs",
		  "[daemon]\nwindow\t=\t2s\n[event\ta]\nsource\t=cpu-clock\ncall-graph=fp" },
		{ "case and _", "[Daemon]\nWINDOW=2S\n[EVENT a]\nSource=CPU_CLOCK\nCall_Graph=FP" },
		{ "quotes", "[daemon]\nwindow=\"2s\" ; x\n[event \"a\"]\nsource='cpu-clock'\n"
			    "call-graph = \"fp\"" },
		{ "colons",
		  "[ daemon ]\nwindow: 2 s\n[ event  a ]\nsource: cpu-clock\ncall-graph: fp" },
		{ "defaults spelt out", "[event a]\nsource=cpu-clock\nfreq=49\ncall-graph=fp\n"
					"[daemon]\nwindow=2000ms\nring-size=Auto\nfeed=off" },
	};
	PT_AUTO_FREE struct pt_config *clean = must_parse("clean", LINES("\n") "\n");

	assert_int_equal(clean->window_ms, 2000);
	assert_int_equal(clean->events[0].call_graph, PT_CALL_GRAPH_FP);
	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		PT_AUTO_FREE void *config = must_parse(rows[i].name, rows[i].text);
		check_row(rows[i].name, same_bytes(config, clean));
	}
}

static void mistakes_are_located(void **state)
{
#define EVENT "[event a]\nsource = cycles\n"
	static const struct {
		const char *text, *message;
	} rows[] = {
		{ "window = 1s", "x.conf:1: window is in no section" },
		{ "[demon]", "x.conf:1: unknown section [demon]; use [daemon] or [event NAME]" },
		{ "[event]", "x.conf:1: unknown section [event]" },
		{ "[daemon", "x.conf:1: write a section as [NAME]" },
		{ "[daemon] window = 2s", "x.conf:1: write a section as [NAME]" },
		{ "[daemon]\n\n[daemon]", "x.conf:3: there is already a [daemon], on line 1" },
		{ "[daemon]\r\n;\r\nwindow\r\nmemory=8M", "x.conf:3: expected KEY = VALUE" },
		{ "[daemon]\nwindow", "x.conf:2: expected KEY = VALUE" },
		{ "[daemon]\nwindow =\u00a01s", "x.conf:2: a blank here is a no-break space" },
		{ "[daemon]\nwindow =", "x.conf:2: window has no value" },
		{ "[daemon]\nwindows = 1s",
		  "x.conf:2: unknown key \"windows\"; use window, memory, "
		  "ring-size or feed" },
		{ "[daemon]\nwindow = 99ms",
		  "x.conf:2: window cannot be \"99ms\"; use a duration" },
		{ "[daemon]\nwindow = 1s\nWindow = 1s", "x.conf:3: Window is given twice" },
		{ "[daemon]\nwindow = \"1s",
		  "x.conf:2: the value of window must end with the quote" },
		{ "[daemon]\nmemory = 128",
		  "x.conf:2: memory cannot be \"128\"; use a size of 1M" },
		{ "[daemon]\nring-size = 3M",
		  "x.conf:2: ring-size cannot be \"3M\"; use auto, or" },
		{ "[daemon]\nfeed = yes", "x.conf:2: feed cannot be \"yes\"; use off, or" },
		{ "\n[event a]\n[daemon]", "x.conf:2: event a: it has no source" },
		{ "[event 1]", "x.conf:1: name cannot be \"1\"" },
		{ "[event an-event-whose-name-goes-on-for-longer-than-inih-keeps]",
		  "x.conf:1: name" },
		{ EVENT EVENT, "x.conf:3: event a: there is already an event named a" },
		{ EVENT "call_graph = fp\ncall-graph = fp", "x.conf:4: call-graph is given twice" },
		{ EVENT "call-graph = yes",
		  "x.conf:3: call-graph cannot be \"yes\"; use no, fp, dwarf, "
		  "auto, lbr or lbr-stitch" },
		{ EVENT "freq = 0", "x.conf:3: freq cannot be \"0\"; use a whole number from 1" },
		{ EVENT "period = 5,000,011", "x.conf:3: period cannot be" },
		{ EVENT "period = -1", "x.conf:3: period cannot be" },
		{ EVENT "freq = 9\nperiod = 9", "x.conf:1: event a: it has both freq and period" },
		{ EVENT "levels = +", "x.conf:3: levels cannot be \"+\"; use one or more" },
		{ EVENT "branch-type = any+u", "x.conf:3: branch-type cannot be" },
		{ EVENT "cpus = 3-1", "x.conf:3: cpus cannot be" },
		{ EVENT "cpus = 4096", "x.conf:3: cpus cannot be" },
		{ EVENT "optional = maybe",
		  "x.conf:3: optional cannot be \"maybe\"; use yes or no" },
		{ EVENT "stack-size = 65K", "x.conf:3: stack-size cannot be" },
		{ EVENT "stack-size = 8K", "x.conf:1: event a: stack-size needs call-graph" },
		{ EVENT "branch-type = any\ncall-graph = lbr", "x.conf:1: event a: a CPU cannot" },
		{ "[event a]\nsource = cpu-clok", "x.conf:2: source cannot be \"cpu-clok\"; use " },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		struct pt_config *config;
		struct pt_error err;

		check_row(rows[i].text,
			  parse_file(rows[i].text, strlen(rows[i].text), &config, &err) == -EINVAL);
		check_row(err.message, pt_skip_prefix(err.message, rows[i].message));
	}
}

static void limits_are_refused_by_name(void **state)
{
	static const char utf16[] = "\xff\xfe[\0d\0a\0e\0m\0o\0n\0]\0";
	PT_SCOPED(pt_buf) text = { 0 };
	struct pt_config *config;
	struct pt_error err;

	assert_int_equal(parse_file(utf16, sizeof(utf16) - 1, &config, &err), -EINVAL);
	assert_non_null(strstr(err.message, "x.conf:1: this is not UTF-8"));

	pt_buf_printf(&text, "[event a]\nsource = uprobe:/a:%0*d ; %0*d\n", 3000, 1, 100000, 2);
	config = must_parse("long lines", text.data);
	assert_int_equal(strlen(config->events[0].source), strlen("uprobe:/a:") + 3000);
	free(config);

	pt_buf_printf(&text, "cgroup = %0*d", 100000, 3);
	assert_int_equal(parse_file(text.data, text.size, &config, &err), -EINVAL);
	assert_non_null(strstr(err.message, "x.conf:3: the line is over"));

	pt_buf_truncate(&text, 0);
	for (int i = 0; i <= PT_MAX_EVENTS; i++)
		pt_buf_printf(&text, "[event e%d]\nsource = cycles\n", i);
	assert_int_equal(parse_file(text.data, text.size, &config, &err), -EINVAL);
	assert_string_equal(err.message, "x.conf:129: there are too many events; use at most 64");
}

static void branch_requests_must_agree(void **state)
{
	static const struct {
		const char *specs[2];
		bool fit;
	} rows[] = {
		{ { "cycles/branch-type=any/", "r20c4/branch-type=any,levels=user/" }, true },
		{ { "cycles/branch-type=any/", "r20c4/call-graph=fp/" }, true },
		{ { "cycles/call-graph=lbr/", "r20c4/call-graph=lbr-stitch/" }, true },
		{ { "cycles/call-graph=lbr,cpus=0-3/", "r20c4/branch-type=any,cpus=4/" }, true },
		{ { "cycles/call-graph=lbr,cpus=0-4/", "r20c4/branch-type=any,cpus=4/" }, false },
		{ { "cycles/branch-type=any/", "r20c4/branch-type=cond/" }, false },
		{ { "cycles/branch-type=any/", "r20c4/branch-type=any/uk" }, false },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		const struct pt_config_origin origin = { .specs = rows[i].specs, .n_specs = 2 };
		PT_AUTO_FREE struct pt_config *config = NULL;
		struct pt_error err;
		int r = pt_config_parse(&origin, "", 0, &config, &err);

		check_row(rows[i].specs[1], r == (rows[i].fit ? 0 : -EINVAL));
		check_row(rows[i].specs[1],
			  rows[i].fit || strstr(err.message, "event cycles asks"));
	}
}

static void specs_equal_their_sections(void **state)
{
	static const struct {
		const char *spec, *section;
	} rows[] = {
		{ "cpu-clock", "[event cpu-clock]\nsource=cpu-clock\nfreq=49" },
		{ "cpu-clock//", "[event cpu-clock]\nsource=cpu-clock" },
		{ "cpu-clock/name=a, FREQ = 9,/", "[event a]\nsource=cpu-clock\nfreq=9" },
		{ "cycles:u", "[event cycles]\nsource=cycles\nlevels=user" },
		{ "cycles/cpus=0+2/uk",
		  "[event cycles]\nsource=cycles\ncpus=0, 2\nlevels=kernel user" },
		{ "cycles/cgroup=/a/b/", "[event cycles]\nsource=cycles\ncgroup=/a/b" },
		{ "sched:sched_switch/name=a/", "[event a]\nsource=sched:sched_switch\nperiod=1" },
		{ "uprobe:/bin/x:k", "[event uprobe:/bin/x:k]\nsource=uprobe:/bin/x:k\nperiod=1" },
		{ "uprobe:/bin/x:f/name=a:b/", "[event a:b]\nsource=uprobe:/bin/x:f" },
		{ "mem:0x10:w/name=a/", "[event a]\nsource=mem:0x10:w\nperiod=1" },
		{ "taken-branches/name=a/", "[event a]\nsource=taken-branches\nperiod=5000011" },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		PT_AUTO_FREE void *want = must_parse(rows[i].spec, rows[i].section);
		PT_AUTO_FREE struct pt_config *got = NULL;
		struct pt_error err;

		check_row(rows[i].spec,
			  parse_spec(rows[i].spec, PT_PURPOSE_DAEMON, &got, &err) == 0);
		check_row(rows[i].spec, got && same_bytes(want, got));
	}
}

static void wrong_specs_say_why(void **state)
{
	static const struct {
		const char *spec, *message;
	} rows[] = {
		{ "", "source has no value" },
		{ "cycles/freq=9", "a / is missing at the end" },
		{ "cycles/freq/", "\"freq\" is not KEY=VALUE" },
		{ "cycles/cpus=0,1/", "join the parts of a value with +" },
		{ "cycles,instructions", "give each event its own -e" },
		{ "cycles/freq=9/pp", "only the modifiers u, k and h" },
		{ "cycles:pp", "it takes no modifier" },
		{ "cycles/levels=user/k", "levels is given twice" },
		{ "off-cpu", "reserved" },
		{ "..:y", "source cannot be" },
		{ "uprobe:/bin/x", "use uprobe:PATH:SYMBOL" },
		{ "mem:here", "use mem:0xADDRESS" },
		{ "mem:0x10:rx", "use mem:0xADDRESS" },
		{ "cpu-clock/period=99/", "in nanoseconds" },
		{ "cpu-clock/branch-type=any/", "needs a source that the CPU counts" },
		{ "cpu-clock/call-graph=lbr/", "needs a source that the CPU counts" },
		{ "context-switches:u", "happens only in the kernel" },
		{ "uprobe:/bin/x:f/levels=kernel/", "only in user mode" },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		struct pt_config *config;
		struct pt_error err;

		check_row(rows[i].spec,
			  parse_spec(rows[i].spec, PT_PURPOSE_DAEMON, &config, &err) == -EINVAL);
		check_row(err.message, pt_skip_prefix(err.message, "-e '"));
		check_row(err.message, strstr(err.message, rows[i].message));
	}
}

static void a_close_look_is_fast_and_has_stacks(void **state)
{
	static const struct {
		const char *spec;
		uint64_t freq;
		enum pt_call_graph call_graph;
	} rows[] = {
		{ "cpu-clock", 997, PT_CALL_GRAPH_AUTO },
		{ "task-clock/freq=5,call-graph=no/", 5, PT_CALL_GRAPH_NO },
		{ "sched:sched_switch", 0, PT_CALL_GRAPH_NO },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		PT_AUTO_FREE struct pt_config *config = NULL;
		struct pt_error err;

		assert_int_equal(parse_spec(rows[i].spec, PT_PURPOSE_CLOSE_LOOK, &config, &err), 0);
		check_row(rows[i].spec, config->events[0].freq == rows[i].freq);
		check_row(rows[i].spec, config->events[0].call_graph == rows[i].call_graph);
	}
}

static void options_override_the_file(void **state)
{
	static const char file[] = "[daemon]\nwindow=5s\nmemory=8M\nring-size=8K\n" EVENT;
	const char *spec = "page-faults";
	struct pt_config_origin origin = { .window = "2s", .specs = &spec, .n_specs = 1 };
	PT_AUTO_FREE struct pt_config *config = NULL;
	struct pt_error err;

	assert_int_equal(pt_config_parse(&origin, file, strlen(file), &config, &err), 0);
	assert_int_equal(config->window_ms, 2000);
	assert_int_equal(config->memory_bytes, 8 * PT_MIB);
	assert_int_equal(config->n_events, 1);
	assert_string_equal(config->events[0].name, "page-faults");

	origin.memory = "lots";
	assert_int_equal(pt_config_parse(&origin, file, strlen(file), &config, &err), -EINVAL);
	assert_non_null(pt_skip_prefix(err.message, "--memory cannot be \"lots\""));
}

static void sources_are_told_apart(void **state)
{
	static const struct {
		const char *source;
		enum pt_trigger_kind kind;
		uint32_t type;
		uint64_t config;
	} rows[] = {
		{ "task-clock", PT_TRIGGER_TIMER, PERF_TYPE_SOFTWARE, 1 },
		{ "cs", PT_TRIGGER_SOFTWARE, PERF_TYPE_SOFTWARE, 3 },
		{ "branch-misses", PT_TRIGGER_GENERIC, PERF_TYPE_HARDWARE, 5 },
		{ "branch-load-misses", PT_TRIGGER_GENERIC, PERF_TYPE_HW_CACHE, 0x10005 },
		{ "l1-dcache-stores", PT_TRIGGER_GENERIC, PERF_TYPE_HW_CACHE, 0x100 },
		{ "r20C4", PT_TRIGGER_RAW, PERF_TYPE_RAW, 0x20c4 },
		{ "r0xc4", PT_TRIGGER_RAW, PERF_TYPE_RAW, 0xc4 },
		{ "mem:0x1234:x", PT_TRIGGER_BREAKPOINT, PERF_TYPE_BREAKPOINT, 0x1234 },
		{ "xhci-hcd:xhci_dbg_init", PT_TRIGGER_TRACEPOINT, PERF_TYPE_TRACEPOINT },
		{ "BR_INST_RETIRED:NEAR_TAKEN", PT_TRIGGER_LIBPFM },
		{ "br_inst_retired.near_taken", PT_TRIGGER_LIBPFM },
		{ "skl::inst_retired:any_p", PT_TRIGGER_LIBPFM },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		struct pt_trigger got;
		struct pt_error err;

		check_row(rows[i].source, pt_trigger_parse(rows[i].source, &got, &err) == 0);
		check_row(rows[i].source, got.kind == rows[i].kind && got.type == rows[i].type);
		check_row(rows[i].source, got.config == rows[i].config);
	}
	assert_string_equal(pt_trigger_name(PERF_TYPE_SOFTWARE, 3), "context-switches");
	assert_null(pt_trigger_name(PERF_TYPE_RAW, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_key_is_read),
		cmocka_unit_test(files_as_people_save_them),
		cmocka_unit_test(mistakes_are_located),
		cmocka_unit_test(limits_are_refused_by_name),
		cmocka_unit_test(branch_requests_must_agree),
		cmocka_unit_test(specs_equal_their_sections),
		cmocka_unit_test(wrong_specs_say_why),
		cmocka_unit_test(a_close_look_is_fast_and_has_stacks),
		cmocka_unit_test(options_override_the_file),
		cmocka_unit_test(sources_are_told_apart),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
