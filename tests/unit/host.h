/* A busy host on a simulated clock, feeding the real collector and history. Its services run the
 * functions of a real ELF file, in stacks that rarely repeat at the level of offsets. */
#pragma once

#include <jansson.h>

#include "export/reply.h"

#define HOST_PERIOD_NS (1000000000 / 49)
#define HOST_SERVICES 24
#define HOST_START_MS UINT64_C(1799020800000) /* A midnight. */

struct host_options {
	const char *elf; /* NULL: libc. */
	unsigned cpus;
	size_t memory_bytes;
	uint64_t window_ms, seed;
	bool branches; /* A second event, with branch stacks. */
};

struct host {
	struct pt_source source;
	struct host_options options;
	struct pt_objects *objects;
	struct pt_collector *collector;
	struct pt_history *history;
	struct pt_object *object;
	PT_VEC(uint64_t) functions; /* Offsets. */
	uint64_t random, now_ns;
	uint32_t next_pid;
	bool introduced, stopped;

	bool spiking;	  /* Half of all samples are in host_spike_name, of the first service. */
	bool endless;	  /* No stack ever repeats. */
	uint64_t to_lose; /* Reported with the next second. */
	uint64_t late;	  /* Samples from a minute ago to add to the next second. */

	uint64_t samples, service_samples[HOST_SERVICES], branch_entries; /* So far. */
};

/* These abort on failure. */
struct host *host_new(const struct host_options *options);
void host_free(struct host *host);
PT_DEFINE_AUTO(host);

void host_run(struct host *host, uint64_t seconds);
void host_stop(struct host *host);
const char *host_spike_name(struct host *host, struct pt_buf *out);

/* `keys` is such as "view=stacks&limit=0". */
void host_query(struct pt_query *query, enum pt_route route, const char *keys);
json_t *host_ask(struct host *host, enum pt_route route, const char *keys);
json_t *host_parse(struct pt_reply *reply); /* Clears the reply. */

static inline uint64_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}
