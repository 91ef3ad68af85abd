/* A URL's keys, on every route, against a few seconds of a simulated host. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pipeline.h"
#include "tests/unit/host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct host *host;
	PT_AUTO_FREE char *keys = text_of((struct pt_bytes){ data, size });

	if (!host) {
		host = host_new(&(struct host_options){ .cpus = 1, .branches = true });
		host->to_lose = 3;
		host_run(host, 4);
	}
	for (enum pt_route route = PT_ROUTE_PROFILE; route <= PT_ROUTE_SCRAPE; route++)
		check_answer(host->history, route, keys);
	return 0;
}
