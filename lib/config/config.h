/* The config file and event specs. Everything here is a plain value with no pointers inside, so
 * that the opener, which alone reads the file, can send it to the daemon. */
#pragma once

#include <limits.h>

#include "base/error.h"

#define PT_MAX_EVENTS 64
#define PT_MAX_CPUS 4096

enum pt_call_graph {
	PT_CALL_GRAPH_NO,
	PT_CALL_GRAPH_FP,
	PT_CALL_GRAPH_DWARF,
	PT_CALL_GRAPH_AUTO,
	PT_CALL_GRAPH_LBR,
	PT_CALL_GRAPH_LBR_STITCH,
};

struct pt_cpus {
	uint64_t bits[PT_MAX_CPUS / 64];
};

static inline bool pt_cpus_has(const struct pt_cpus *cpus, unsigned cpu)
{
	return cpu < PT_MAX_CPUS && (cpus->bits[cpu / 64] >> (cpu % 64)) & 1;
}

bool pt_cpus_overlap(const struct pt_cpus *a, const struct pt_cpus *b);

/* Reads "0-3,8" as the kernel writes it; + may stand for the comma. Returns 0 or -EINVAL. */
int pt_cpus_parse(const char *text, struct pt_cpus *ret);

/* Two specs that say the same are equal as bytes. */
struct pt_spec {
	char name[128];
	char source[PATH_MAX];
	char cgroup[PATH_MAX]; /* Empty: everywhere. */
	struct pt_cpus cpus;   /* All ones unless given. */
	uint64_t freq, period; /* Exactly one is set. */
	uint64_t branch_type;  /* PERF_SAMPLE_BRANCH_* filter bits, or 0. */
	uint32_t stack_size;   /* 0: the default. */
	uint32_t levels;       /* 1 << enum pt_level; 0: the default. */
	enum pt_call_graph call_graph;
	bool optional;
};

static inline bool pt_spec_copies_stacks(const struct pt_spec *spec)
{
	return spec->call_graph == PT_CALL_GRAPH_DWARF || spec->call_graph == PT_CALL_GRAPH_AUTO;
}

static inline bool pt_spec_has_lbr_stacks(const struct pt_spec *spec)
{
	return spec->call_graph == PT_CALL_GRAPH_LBR ||
	       spec->call_graph == PT_CALL_GRAPH_LBR_STITCH;
}

/* The branch_sample_type that it calls for, levels included; 0 if it needs no branch stack. */
uint64_t pt_spec_branch_request(const struct pt_spec *spec);

struct pt_config {
	uint64_t window_ms;
	uint64_t memory_bytes;
	uint64_t ring_bytes; /* 0: auto. */
	char feed_path[108]; /* The socket that takes emulated branch stacks. Empty: off. */
	size_t n_events;
	struct pt_spec events[PT_MAX_EVENTS];
};

/* Who samples, which decides the defaults. */
enum pt_purpose {
	PT_PURPOSE_DAEMON,
	PT_PURPOSE_CLOSE_LOOK, /* `perftap report`: no file, a higher rate, timers with stacks. */
};

/* What the command line says. Texts are NULL where it is silent. */
struct pt_config_origin {
	enum pt_purpose purpose;
	const char *path; /* NULL: the installed file if there is one, else the defaults. */
	const char *window, *memory;
	const char *const *specs; /* They replace the file's events. */
	size_t n_specs;
};

/* Returns 0 and a config for the caller to free(), or -EINVAL and where the mistake is. */
int pt_config_load(const struct pt_config_origin *origin, struct pt_config **ret,
		   struct pt_error *err);

/* The same, but with the file's bytes given. `origin->path` only names it in messages. */
int pt_config_parse(const struct pt_config_origin *origin, const char *text, size_t size,
		    struct pt_config **ret, struct pt_error *err);

const char *pt_call_graph_name(enum pt_call_graph call_graph);
