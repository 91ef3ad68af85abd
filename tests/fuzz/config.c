/* The input as a config file, and its lines as event specs. A refusal says why. */
#include "config/config.h"
#include "tests/fuzz/fuzz.h"

#define MAX_SPECS 4
#define is_text(array) (strnlen(array, sizeof(array)) < sizeof(array))

static void parse(const struct pt_config_origin *origin, const uint8_t *data, size_t size)
{
	PT_AUTO_FREE struct pt_config *config = NULL;
	struct pt_error err = { "" };

	int r = pt_config_parse(origin, (const char *)data, size, &config, &err);
	if (r < 0) {
		require(r == -EINVAL && *err.message);
		return;
	}
	require(config->window_ms && config->n_events <= PT_MAX_EVENTS);
	require(is_text(config->feed_path));
	for (size_t i = 0; i < config->n_events; i++) {
		const struct pt_spec *spec = &config->events[i];

		require(*spec->name && *spec->source && !spec->freq != !spec->period);
		require(is_text(spec->name) && is_text(spec->source) && is_text(spec->cgroup));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PT_AUTO_FREE char *lines = text_of((struct pt_bytes){ data, size });
	const char *specs[MAX_SPECS];
	struct pt_config_origin origin = { .path = "input", .specs = specs };

	parse(&origin, data, size);
	for (char *rest = lines; rest && origin.n_specs < MAX_SPECS;)
		specs[origin.n_specs++] = strsep(&rest, "\n");
	origin.purpose = size % 2 ? PT_PURPOSE_CLOSE_LOOK : PT_PURPOSE_DAEMON;
	parse(&origin, data, 0);
	return 0;
}
