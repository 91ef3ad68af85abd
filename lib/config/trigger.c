#include "config/trigger.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <strings.h>

#include "base/parse.h"
#include "config/words.h"
#include "perf/abi.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* A word's value is the event's type in the high half and its config in the low. */
#define EVENT(type, config) ((uint64_t)(type) << 32 | (config))
#define SOFTWARE(name) EVENT(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name)
#define HARDWARE(name) EVENT(PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name)
#define TAKEN_BRANCHES EVENT(PERF_TYPE_RAW, 0)

static const struct pt_word events[] = {
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "cgroup-switches", SOFTWARE(CGROUP_SWITCHES) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "taken-branches", TAKEN_BRANCHES },
	{ "faults", SOFTWARE(PAGE_FAULTS), .alias = true },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES), .alias = true },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS), .alias = true },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES), .alias = true },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), .alias = true },
	{ "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), .alias = true },
	{ "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), .alias = true },
	{ NULL },
};

static const struct pt_word caches[] = {
	{ "L1-dcache", PERF_COUNT_HW_CACHE_L1D }, { "L1-icache", PERF_COUNT_HW_CACHE_L1I },
	{ "LLC", PERF_COUNT_HW_CACHE_LL },	  { "dTLB", PERF_COUNT_HW_CACHE_DTLB },
	{ "iTLB", PERF_COUNT_HW_CACHE_ITLB },	  { "branch", PERF_COUNT_HW_CACHE_BPU },
	{ "node", PERF_COUNT_HW_CACHE_NODE },	  { NULL },
};

#define ACCESS(op, result) \
	(PERF_COUNT_HW_CACHE_OP_##op << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16)

static const struct pt_word cache_accesses[] = {
	{ "-loads", ACCESS(READ, ACCESS) },
	{ "-load-misses", ACCESS(READ, MISS) },
	{ "-stores", ACCESS(WRITE, ACCESS) },
	{ "-store-misses", ACCESS(WRITE, MISS) },
	{ "-prefetches", ACCESS(PREFETCH, ACCESS) },
	{ "-prefetch-misses", ACCESS(PREFETCH, MISS) },
	{ NULL },
};

const char *pt_trigger_name(uint32_t type, uint64_t config)
{
	if (type == PERF_TYPE_RAW || config > UINT32_MAX)
		return NULL;
	for (const struct pt_word *word = events; word->name; word++)
		if (word->value == EVENT(type, config))
			return word->name;
	return NULL;
}

static bool consists_of(const char *text, const char *allowed)
{
	return *text && !text[strspn(text, allowed)];
}

static bool parse_fixed_name(const char *source, struct pt_trigger *trigger)
{
	const struct pt_word *word = pt_word_find(events, source, strlen(source));
	if (!word)
		return false;

	uint64_t event = word->value;
	trigger->known_as = word->name;
	trigger->type = event >> 32;
	trigger->config = (uint32_t)event;
	trigger->kernel_only = event == SOFTWARE(CONTEXT_SWITCHES) ||
			       event == SOFTWARE(CPU_MIGRATIONS) ||
			       event == SOFTWARE(CGROUP_SWITCHES);
	if (event == SOFTWARE(CPU_CLOCK) || event == SOFTWARE(TASK_CLOCK))
		trigger->kind = PT_TRIGGER_TIMER;
	else if (event == TAKEN_BRANCHES)
		trigger->kind = PT_TRIGGER_TAKEN_BRANCHES;
	else if (trigger->type == PERF_TYPE_SOFTWARE)
		trigger->kind = PT_TRIGGER_SOFTWARE;
	else
		trigger->kind = PT_TRIGGER_GENERIC;
	return true;
}

static bool parse_cache(const char *source, struct pt_trigger *trigger)
{
	for (const char *at = source; (at = strpbrk(at, "-_")); at++) {
		const struct pt_word *cache = pt_word_find(caches, source, at - source);
		const struct pt_word *access = pt_word_find(cache_accesses, at, strlen(at));

		if (cache && access) {
			trigger->kind = PT_TRIGGER_GENERIC;
			trigger->type = PERF_TYPE_HW_CACHE;
			trigger->config = cache->value | access->value;
			return true;
		}
	}
	return false;
}

static bool parse_raw(const char *source, struct pt_trigger *trigger)
{
	if (tolower((unsigned char)source[0]) != 'r')
		return false;

	const char *code = source + (strncasecmp(source + 1, "0x", 2) == 0 ? 3 : 1);
	if (!consists_of(code, DIGITS "abcdefABCDEF") || strlen(code) > 16)
		return false;
	trigger->kind = PT_TRIGGER_RAW;
	trigger->type = PERF_TYPE_RAW;
	trigger->config = strtoull(code, NULL, 16);
	return true;
}

/* Splits SCOPE:NAME at its last colon. */
static bool split(const char *text, struct pt_trigger *trigger)
{
	const char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || (size_t)(colon - text) >= sizeof(trigger->scope))
		return false;
	snprintf(trigger->scope, sizeof(trigger->scope), "%.*s", (int)(colon - text), text);
	trigger->name = colon + 1;
	return trigger->scope[0];
}

static int parse_uprobe(const char *text, struct pt_trigger *trigger, struct pt_error *err)
{
	if (!split(text, trigger) || strstr(text, "::"))
		return pt_fail(err, -EINVAL,
			       "use uprobe:PATH:SYMBOL, with the symbol as nm prints it, or "
			       "uprobe:PATH:0xOFFSET");
	trigger->kind = PT_TRIGGER_UPROBE;
	return 0;
}

static int parse_breakpoint(const char *text, struct pt_trigger *trigger, struct pt_error *err)
{
	static const struct pt_word accesses[] = {
		{ "rw", HW_BREAKPOINT_RW }, { "r", HW_BREAKPOINT_R },	{ "w", HW_BREAKPOINT_W },
		{ "x", HW_BREAKPOINT_X },   { "wr", HW_BREAKPOINT_RW }, { NULL },
	};
	bool has_access = split(text, trigger);
	uint64_t access = HW_BREAKPOINT_RW;

	if (pt_parse_u64(has_access ? trigger->scope : text, &trigger->config) < 0 ||
	    (has_access && pt_word_parse(accesses, trigger->name, &access, NULL) < 0))
		return pt_fail(err, -EINVAL,
			       "use mem:0xADDRESS, then :rw (the default), :r, :w or :x");
	trigger->kind = PT_TRIGGER_BREAKPOINT;
	trigger->type = PERF_TYPE_BREAKPOINT;
	trigger->access = access;
	return 0;
}

static bool parse_tracepoint(const char *source, struct pt_trigger *trigger)
{
	if (!split(source, trigger) || !consists_of(trigger->scope, LOWER DIGITS "_-") ||
	    !consists_of(trigger->name, LOWER UPPER DIGITS "_-"))
		return false;
	trigger->kind = PT_TRIGGER_TRACEPOINT;
	trigger->type = PERF_TYPE_TRACEPOINT;
	/* System calls are traced with the caller's registers, all else with the kernel's. */
	trigger->kernel_only = !pt_streq(trigger->scope, "syscalls");
	return true;
}

/* Only the machine can tell whether libpfm4 knows it, but a misspelt fixed name looks different. */
static bool looks_like_libpfm(const char *source)
{
	return isalpha((unsigned char)source[0]) &&
	       consists_of(source, LOWER UPPER DIGITS "_.:=") && strpbrk(source, UPPER "_.:");
}

int pt_trigger_parse(const char *source, struct pt_trigger *ret, struct pt_error *err)
{
	memset(ret, 0, sizeof(*ret));
	if (strncasecmp(source, "uprobe:", strlen("uprobe:")) == 0)
		return parse_uprobe(source + strlen("uprobe:"), ret, err);
	if (strncasecmp(source, "mem:", strlen("mem:")) == 0)
		return parse_breakpoint(source + strlen("mem:"), ret, err);
	if (parse_fixed_name(source, ret) || parse_cache(source, ret) || parse_raw(source, ret))
		return 0;
	if (pt_word_is(source, strlen(source), "off-cpu"))
		return pt_fail(
			err, -EINVAL,
			"that name is reserved; sched:sched_switch shows where threads block");
	if (pt_word_find(events, source, strcspn(source, ":")))
		return pt_fail(err, -EINVAL,
			       "it takes no modifier; choose levels with the key levels");
	if (parse_tracepoint(source, ret))
		return 0;
	if (looks_like_libpfm(source)) {
		ret->kind = PT_TRIGGER_LIBPFM;
		return 0;
	}
	pt_error_set(err, "use SUBSYSTEM:TRACEPOINT, uprobe:PATH:SYMBOL, mem:ADDRESS, rNNNN, a "
			  "libpfm4 name in capitals, a cache event such as LLC-load-misses,");
	return pt_words_offer(events, err);
}
