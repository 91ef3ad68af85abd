/* day ELF CPUS HOURS: runs a simulated host under the default memory limit, with a two-minute spike
 * ten hours before the end, and prints what its history then holds as JSON. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "profile/store.h"
#include "tests/unit/host.h"

#define MEMORY (128 * PT_MIB)

static json_t *timed(struct host *host, enum pt_route route, const char *keys, json_t *times)
{
	uint64_t start_ns = pt_now_ns();
	json_t *reply = host_ask(host, route, keys);

	json_object_set_new(times, keys,
			    json_real((double)(pt_now_ns() - start_ns) / PT_NS_PER_MS));
	return reply;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: day ELF CPUS HOURS");

	struct host_options options = { argv[1], strtoul(argv[2], NULL, 10), MEMORY, .seed = 1 };
	uint64_t seconds = strtoull(argv[3], NULL, 10) * 3600;
	uint64_t spike = seconds - pt_min(seconds / 2, 36000), peak_bytes = 0, longest_ns = 0;
	PT_AUTO(host) host = host_new(&options);
	PT_SCOPED(pt_buf) name = { 0 };
	char range[100];

	for (uint64_t second = 0; second < seconds; second++) {
		uint64_t start_ns = pt_now_ns();

		host->spiking = second >= spike && second < spike + 120;
		host_run(host, 1);
		longest_ns = pt_max(longest_ns, pt_now_ns() - start_ns);
		peak_bytes = pt_max(peak_bytes, pt_history_bytes(host->history) +
							pt_objects_bytes(host->objects));
	}
	snprintf(range, sizeof(range), "from=%" PRIu64 "&to=%" PRIu64, HOST_START_MS + spike * 1000,
		 HOST_START_MS + (spike + 120) * 1000);

	json_auto_t *times = json_object();
	json_auto_t *day = timed(host, PT_ROUTE_PROFILE, "view=functions", times);
	json_auto_t *found = host_ask(host, PT_ROUTE_PROFILE, range);
	json_decref(timed(host, PT_ROUTE_PROFILE, "view=stacks", times));
	json_decref(timed(host, PT_ROUTE_PROFILE, "view=totals&by=unit", times));
	json_decref(timed(host, PT_ROUTE_TIMELINE, "step=10m&by=unit&limit=8", times));

	json_auto_t *result = json_pack(
		"{sI sI sI sI sI sI ss sO sO s[iii]}", "fed", (json_int_t)host->samples, "samples",
		(json_int_t)number(day, "samples"), "evicted",
		(json_int_t)number(json_object_get(day, "other"), "evicted"), "peak_bytes",
		(json_int_t)peak_bytes, "budget_bytes",
		(json_int_t)pt_budget_split(MEMORY).history_bytes, "longest_second_ms",
		(json_int_t)(longest_ns / PT_NS_PER_MS), "spike", host_spike_name(host, &name),
		"top", json_object_get(json_array_get(json_object_get(found, "rows"), 0), "symbol"),
		"query_ms", times, "pressure", host->history->pressure[0],
		host->history->pressure[1], host->history->pressure[2]);
	return json_dumpf(result, stdout, 0) < 0;
}
