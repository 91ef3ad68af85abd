#include "config/spec.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"
#include "config/trigger.h"
#include "config/words.h"
#include "perf/record.h"

#define MIN_TIMER_PERIOD_NS 10000 /* The kernel silently raises a shorter one. */
#define MAX_FREQ 100000
#define MAX_STACK_SIZE 65528

#define LEVEL(name) (1u << PT_LEVEL_##name)

enum key {
	KEY_SOURCE,
	KEY_NAME,
	KEY_FREQ,
	KEY_PERIOD,
	KEY_CALL_GRAPH,
	KEY_STACK_SIZE,
	KEY_BRANCH_TYPE,
	KEY_LEVELS,
	KEY_CGROUP,
	KEY_CPUS,
	KEY_OPTIONAL,
};

static const struct pt_word keys[] = {
	{ "source", KEY_SOURCE },
	{ "name", KEY_NAME },
	{ "freq", KEY_FREQ },
	{ "period", KEY_PERIOD },
	{ "call-graph", KEY_CALL_GRAPH },
	{ "stack-size", KEY_STACK_SIZE },
	{ "branch-type", KEY_BRANCH_TYPE },
	{ "levels", KEY_LEVELS },
	{ "cgroup", KEY_CGROUP },
	{ "cpus", KEY_CPUS },
	{ "optional", KEY_OPTIONAL },
	{ NULL },
};

static const struct pt_word call_graphs[] = {
	{ "no", PT_CALL_GRAPH_NO },
	{ "fp", PT_CALL_GRAPH_FP },
	{ "dwarf", PT_CALL_GRAPH_DWARF },
	{ "auto", PT_CALL_GRAPH_AUTO },
	{ "lbr", PT_CALL_GRAPH_LBR },
	{ "lbr-stitch", PT_CALL_GRAPH_LBR_STITCH },
	{ "none", PT_CALL_GRAPH_NO, .alias = true },
	{ "off", PT_CALL_GRAPH_NO, .alias = true },
	{ "false", PT_CALL_GRAPH_NO, .alias = true },
	{ NULL },
};

static const struct pt_word branch_types[] = {
	{ "any", PERF_SAMPLE_BRANCH_ANY },
	{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
	{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
	{ "call", PERF_SAMPLE_BRANCH_CALL },
	{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
	{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
	{ "cond", PERF_SAMPLE_BRANCH_COND },
	{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
	{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
	{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
	{ NULL },
};

static const struct pt_word levels[] = {
	{ "user", LEVEL(USER) },
	{ "kernel", LEVEL(KERNEL) },
	{ "hv", LEVEL(HYPERVISOR) },
	{ "u", LEVEL(USER), .alias = true },
	{ "k", LEVEL(KERNEL), .alias = true },
	{ "h", LEVEL(HYPERVISOR), .alias = true },
	{ NULL },
};

const char *pt_call_graph_name(enum pt_call_graph call_graph)
{
	return call_graphs[call_graph].name;
}

uint64_t pt_spec_branch_request(const struct pt_spec *spec)
{
	if (pt_spec_has_lbr_stacks(spec))
		return PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
		       PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
		       PERF_SAMPLE_BRANCH_HW_INDEX;
	if (!spec->branch_type)
		return 0;
	return spec->branch_type |
	       (!spec->levels || spec->levels & LEVEL(USER) ? PERF_SAMPLE_BRANCH_USER : 0) |
	       (spec->levels & LEVEL(KERNEL) ? PERF_SAMPLE_BRANCH_KERNEL : 0) |
	       (spec->levels & LEVEL(HYPERVISOR) ? PERF_SAMPLE_BRANCH_HV : 0);
}

static int set_text(char *field, size_t size, const char *value, struct pt_error *err)
{
	if (strlen(value) >= size)
		return pt_fail(err, -EINVAL, "use at most %zu bytes", size - 1);
	memcpy(field, value, strlen(value) + 1);
	return 0;
}

static int set_source(struct pt_spec *spec, const char *value, struct pt_error *err)
{
	struct pt_trigger trigger;

	if (pt_trigger_parse(value, &trigger, err) < 0)
		return -EINVAL;
	return set_text(spec->source, sizeof(spec->source), trigger.known_as ?: value, err);
}

static int set_name(struct pt_spec *spec, const char *value, struct pt_error *err)
{
	uint64_t number;

	if (pt_parse_u64(value, &number) == 0) /* A query would take it for an index. */
		return pt_fail(err, -EINVAL, "use a name that is not a number");
	for (const char *at = value; *at; at++)
		if (iscntrl((unsigned char)*at))
			return pt_fail(err, -EINVAL, "use a name without control characters");
	return set_text(spec->name, PT_NAME_MAX_LENGTH + 1, value, err);
}

static int set_count(uint64_t *field, uint64_t max, const char *value, struct pt_error *err)
{
	if (pt_parse_u64(value, field) < 0 || *field < 1 || *field > max)
		return pt_fail(err, -EINVAL, "use a whole number from 1 to %" PRIu64, max);
	return 0;
}

static int set_stack_size(struct pt_spec *spec, const char *value, struct pt_error *err)
{
	uint64_t bytes;

	if (pt_parse_size(value, &bytes) < 0 || bytes < 64 || bytes > 64 * PT_KIB)
		return pt_fail(err, -EINVAL, "use a size from 64 bytes to 64K");
	spec->stack_size = pt_min(pt_round_up(bytes, 8), MAX_STACK_SIZE);
	return 0;
}

/* A failure says only what is valid. */
static int set_key(struct pt_spec *spec, enum key key, const char *value, struct pt_error *err)
{
	uint64_t word = 0;
	int r = 0;

	switch (key) {
	case KEY_SOURCE:
		return set_source(spec, value, err);
	case KEY_NAME:
		return set_name(spec, value, err);
	case KEY_FREQ:
		return set_count(&spec->freq, MAX_FREQ, value, err);
	case KEY_PERIOD:
		return set_count(&spec->period, INT64_MAX, value, err);
	case KEY_STACK_SIZE:
		return set_stack_size(spec, value, err);
	case KEY_BRANCH_TYPE:
		return pt_word_set_parse(branch_types, value, &spec->branch_type, err);
	case KEY_CGROUP:
		return set_text(spec->cgroup, sizeof(spec->cgroup), value, err);
	case KEY_CALL_GRAPH:
		r = pt_word_parse(call_graphs, value, &word, err);
		spec->call_graph = word;
		break;
	case KEY_LEVELS:
		r = pt_word_set_parse(levels, value, &word, err);
		spec->levels = word;
		break;
	case KEY_CPUS:
		if (pt_cpus_parse(value, &spec->cpus) < 0)
			r = pt_fail(err, -EINVAL, "use numbers below %d and ranges, such as 0-3+8",
				    PT_MAX_CPUS);
		break;
	case KEY_OPTIONAL:
		if (pt_parse_bool(value, &spec->optional) < 0)
			r = pt_fail(err, -EINVAL, "use yes or no");
		break;
	}
	return r;
}

void pt_spec_begin(struct pt_spec_draft *draft, struct pt_spec *spec)
{
	*draft = (struct pt_spec_draft){ .spec = spec };
	memset(spec, 0, sizeof(*spec));
	memset(&spec->cpus, 0xff, sizeof(spec->cpus));
}

int pt_spec_set(struct pt_spec_draft *draft, const char *key, const char *value,
		struct pt_error *err)
{
	int index = pt_key_claim(keys, key, value, &draft->given, err);

	if (index < 0)
		return index;
	return set_key(draft->spec, index, value, err) < 0 ? pt_key_refuse(key, value, err) : 0;
}

static int check(const struct pt_spec *spec, const struct pt_trigger *trigger, struct pt_error *err)
{
	bool lbr = pt_spec_has_lbr_stacks(spec);

	if (spec->freq && spec->period)
		return pt_fail(err, -EINVAL, "it has both freq and period; keep one");
	if (trigger->kind == PT_TRIGGER_TIMER && spec->period && spec->period < MIN_TIMER_PERIOD_NS)
		return pt_fail(err, -EINVAL, "a timer's period is in nanoseconds; use %d or more",
			       MIN_TIMER_PERIOD_NS);
	if (spec->stack_size && !pt_spec_copies_stacks(spec))
		return pt_fail(err, -EINVAL, "stack-size needs call-graph = dwarf or auto");
	if (lbr && spec->branch_type)
		return pt_fail(err, -EINVAL,
			       "a CPU cannot record branch-type and call-graph = %s at once; use "
			       "call-graph = fp or auto",
			       pt_call_graph_name(spec->call_graph));
	if ((lbr || spec->branch_type) && !pt_trigger_is_hardware(trigger))
		return pt_fail(err, -EINVAL, "%s needs a source that the CPU counts, such as %s",
			       lbr ? "call-graph = lbr" : "branch-type",
			       lbr ? "cycles" : "taken-branches");
	if (trigger->kernel_only && spec->levels && !(spec->levels & LEVEL(KERNEL)))
		return pt_fail(err, -EINVAL, "%s happens only in the kernel; add kernel to levels",
			       spec->source);
	if (trigger->kind == PT_TRIGGER_UPROBE && spec->levels && !(spec->levels & LEVEL(USER)))
		return pt_fail(err, -EINVAL,
			       "a uprobe fires only in user mode; add user to levels");
	return 0;
}

/* Primes, so as not to keep step with the workload's own timers and loops. */
static void set_default_rate(struct pt_spec *spec, enum pt_trigger_kind kind, bool close_look)
{
	if (kind == PT_TRIGGER_TRACEPOINT || kind == PT_TRIGGER_UPROBE ||
	    kind == PT_TRIGGER_BREAKPOINT)
		spec->period = 1;
	else if (kind == PT_TRIGGER_TAKEN_BRANCHES)
		spec->period = close_look ? 500009 : 5000011;
	else
		spec->freq = close_look ? 997 : 49;
}

int pt_spec_finish(struct pt_spec_draft *draft, enum pt_purpose purpose, struct pt_error *err)
{
	bool close_look = purpose == PT_PURPOSE_CLOSE_LOOK;
	struct pt_spec *spec = draft->spec;
	struct pt_trigger trigger;

	if (!spec->source[0])
		return pt_fail(err, -EINVAL,
			       "it has no source; add one, such as source = cpu-clock");
	if (pt_trigger_parse(spec->source, &trigger, err) < 0)
		return -EINVAL;

	if (!spec->name[0]) {
		/* A uprobe's path is long, and its symbol tells it apart. */
		bool shorten = trigger.kind == PT_TRIGGER_UPROBE &&
			       strlen(spec->source) >= sizeof(spec->name);
		const char *name = shorten ? trigger.name : spec->source;

		memcpy(spec->name, name, strnlen(name, sizeof(spec->name) - 1));
	}
	if (!spec->freq && !spec->period)
		set_default_rate(spec, trigger.kind, close_look);
	if (close_look && trigger.kind == PT_TRIGGER_TIMER &&
	    !(draft->given & 1u << KEY_CALL_GRAPH))
		spec->call_graph = PT_CALL_GRAPH_AUTO;
	return check(spec, &trigger, err);
}

static int set_modifiers(struct pt_spec_draft *draft, const char *letters, struct pt_error *err)
{
	char joined[16] = "";

	if (letters[strspn(letters, "ukh")] || strlen(letters) > 3)
		return pt_fail(
			err, -EINVAL,
			"only the modifiers u, k and h may follow the last /; give each event "
			"its own -e");
	for (size_t i = 0; letters[i]; i++) {
		joined[2 * i] = letters[i];
		joined[2 * i + 1] = '+';
	}
	return letters[0] ? pt_spec_set(draft, "levels", joined, err) : 0;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isblank((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

/* `terms` is what follows the first slash. */
static int set_terms(struct pt_spec_draft *draft, char *terms, struct pt_error *err)
{
	char *end = strrchr(terms, '/');

	if (!end)
		return pt_fail(err, -EINVAL,
			       "a / is missing at the end; use SOURCE/KEY=VALUE,.../");
	*end = '\0';
	for (char *term; (term = strsep(&terms, ","));) {
		char *key = trim(strsep(&term, "="));

		if (!term && !key[0])
			continue;
		if (!term)
			return pt_fail(err, -EINVAL,
				       "\"%s\" is not KEY=VALUE; join the parts of a value with +",
				       key);
		if (pt_spec_set(draft, key, trim(term), err) < 0)
			return -EINVAL;
	}
	return set_modifiers(draft, end + 1, err);
}

/* The colon of a suffix such as :u, or NULL. */
static char *find_modifiers(char *source)
{
	char *colon = strrchr(source, ':');

	if (!colon || strncasecmp(source, "uprobe:", strlen("uprobe:")) == 0)
		return NULL;
	return colon[1] && strlen(colon) <= 4 && !colon[1 + strspn(colon + 1, "ukh")] ? colon
										      : NULL;
}

int pt_spec_parse(const char *text, enum pt_purpose purpose, struct pt_spec *ret,
		  struct pt_error *err)
{
	PT_AUTO_FREE char *source = strdup(text);
	struct pt_spec_draft draft;

	if (!source)
		return pt_fail_memory(err);

	/* A uprobe's path has slashes of its own, and ends at a colon. */
	char *after_path = source;
	if (strncasecmp(source, "uprobe:", strlen("uprobe:")) == 0)
		after_path = strchrnul(source + strlen("uprobe:"), ':');
	char *terms = strchr(after_path, '/');
	if (terms)
		*terms++ = '\0';
	char *modifiers = find_modifiers(source);
	if (modifiers)
		*modifiers++ = '\0';
	if (strchr(after_path, ','))
		return pt_fail(err, -EINVAL, "give each event its own -e");

	pt_spec_begin(&draft, ret);
	if (pt_spec_set(&draft, "source", trim(source), err) < 0 ||
	    (modifiers && set_modifiers(&draft, modifiers, err) < 0) ||
	    (terms && set_terms(&draft, terms, err) < 0))
		return -EINVAL;
	return pt_spec_finish(&draft, purpose, err);
}

int pt_spec_check_pair(const struct pt_spec *earlier, const struct pt_spec *later,
		       struct pt_error *err)
{
	uint64_t first = pt_spec_branch_request(earlier), second = pt_spec_branch_request(later);

	if (strcasecmp(earlier->name, later->name) == 0)
		return pt_fail(err, -EINVAL,
			       "there is already an event named %s; give each its own name",
			       earlier->name);
	/* The kernel would open both, and have them take turns or let one filter silently win. */
	if (first && second && first != second && pt_cpus_overlap(&earlier->cpus, &later->cpus))
		return pt_fail(err, -EINVAL,
			       "a CPU records branches in one way at a time, and event %s asks for "
			       "another; give both the same branch-type and levels, or different "
			       "cpus",
			       earlier->name);
	return 0;
}
