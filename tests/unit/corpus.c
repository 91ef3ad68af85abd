/* Real recordings, read by the source alone, against counts that perf gave. */
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>

#include "base/table.h"
#include "tests/unit/replay.h"

struct edge {
	struct {
		uint64_t from, to;
	} key;
};

struct census {
	struct observer observer;
	uint64_t samples[16], weights[16];
	uint64_t entries, nonzero_entries, mispredicted, frames;
	PT_TABLE(struct edge) edges;
};

static void count_sample(struct observer *observer, uint32_t event, const struct pt_sample *sample)
{
	struct census *census = pt_container_of(observer, struct census, observer);
	struct pt_callchain parts;

	assert_in_range(event, 0, PT_COUNT(census->samples) - 1);
	census->samples[event]++;
	census->weights[event] += sample->period;
	census->entries += sample->branches.count;
	for (size_t i = 0; i < sample->branches.count; i++) {
		const struct pt_branch *branch = &sample->branches.entries[i];
		struct edge edge = { { branch->from, branch->to } };

		if (!branch->from && !branch->to)
			continue;
		census->nonzero_entries++;
		census->mispredicted += pt_branch_mispredicted(branch);
		assert_non_null(pt_table_put(&census->edges, &edge.key));
	}
	pt_callchain_split(&sample->callchain, sample->misc, &parts);
	census->frames += parts.hypervisor.depth + parts.kernel.depth + parts.user.depth +
			  parts.guest_kernel.depth + parts.guest_user.depth;
}

static void check_number(const char *name, const json_t *object, const char *key, uint64_t found)
{
	const json_t *wanted = json_object_get(object, key);

	assert_true(json_is_integer(wanted));
	if ((uint64_t)json_integer_value(wanted) != found)
		fail_msg("%s: %s is %" PRIu64 ", not %lld", name, key, found,
			 json_integer_value(wanted));
}

static void check_recording(const char *name, int fd, const json_t *expected)
{
	const json_t *events = json_object_get(expected, "events"), *event;
	struct census census = { .observer.on_sample = count_sample };
	PT_AUTO(pt_source) source = observe(name, fd, &census.observer);
	size_t i;

	check_row(name, !source->warning[0] && !source->totals.malformed);
	check_row(name, census.observer.late_sideband == 0 && census.observer.late_samples == 0);
	check_row(name, source->events.count == json_array_size(events));
	json_array_foreach(events, i, event) {
		if (json_is_true(json_object_get(event, "name_stored")))
			assert_string_equal(source->events.items[i].name,
					    json_string_value(json_object_get(event, "name")));
		check_number(name, event, "samples", census.samples[i]);
		check_number(name, event, "period_sum", census.weights[i]);
	}
	check_number(name, expected, "lost", census.observer.lost);
	check_number(name, expected, "lost_samples", source->totals.lost_samples);
	check_number(name, expected, "branch_entries", census.entries);
	check_number(name, expected, "branch_entries_nonzero", census.nonzero_entries);
	check_number(name, expected, "distinct_edges", census.edges.count);
	check_number(name, expected, "mispredicted", census.mispredicted);
	check_number(name, expected, "callchain_frames", census.frames);
	pt_table_clear(&census.edges);
}

static void test_corpus(void **state)
{
	const char *folder = getenv("PERFTAP_CORPUS") ?: ".", *name;
	const json_t *facts;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/expected.json", folder);
	if (access(path, F_OK) < 0)
		skip();

	json_t *all = json_load_file(path, 0, NULL);
	assert_true(json_object_size(all) > 0);
	json_object_foreach(all, name, facts) {
		PT_SCOPED(pt_buf) bytes = { 0 };
		struct feeder feeder;

		snprintf(path, sizeof(path), "%s/%s", folder, name);
		PT_AUTO_FD fd = open(path, O_RDONLY);
		check_recording(name, fd, json_object_get(facts, "expected"));

		assert_int_equal(pt_read_file(path, &bytes), 0);
		check_recording(name, feeder_start(&feeder, bytes.data, bytes.size),
				json_object_get(facts, "expected"));
		feeder_end(&feeder);
	}
	json_decref(all);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_corpus) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
