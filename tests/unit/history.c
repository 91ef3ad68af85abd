/* Windows, ageing and streams, on a simulated clock. */
#include "profile/digest.h"
#include "profile/shed.h"
#include "symbol/registry.h"
#include "tests/unit/host.h"
#include "tests/unit/unit.h"

#define MINUTE UINT64_C(60)
#define HOUR (60 * MINUTE)
#define ASK(name, host, keys) json_auto_t *name = host_ask(host, PT_ROUTE_PROFILE, keys)

static const char *text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static json_t *first_row(const json_t *reply)
{
	return json_array_get(json_object_get(reply, "rows"), 0);
}

static uint64_t sum_rows(const json_t *reply, const char *key)
{
	uint64_t sum = 0;
	size_t i;
	json_t *row;

	json_array_foreach(json_object_get(reply, "rows"), i, row)
		sum += number(row, key);
	return sum;
}

static uint64_t other(const json_t *reply, const char *key)
{
	return number(json_object_get(reply, "other"), key);
}

static bool warns(const json_t *reply, const char *code)
{
	size_t i;
	json_t *warning;

	json_array_foreach(json_object_get(reply, "warnings"), i, warning) {
		if (pt_streq(text(warning, "code"), code))
			return true;
	}
	return false;
}

static void check_totals(struct host *host)
{
	static const char *const views[] = {
		"view=functions",
		"view=stacks&by=tid",
		"view=totals&by=object,pid&limit=0",
		"view=functions&by=unit&limit=7",
	};

	for (size_t i = 0; i < PT_COUNT(views); i++) {
		ASK(reply, host, views[i]);

		check_row(views[i], number(reply, "samples") == host->samples);
		check_row(views[i],
			  sum_rows(reply, "samples") + other(reply, "samples") == host->samples);
		check_row(views[i], sum_rows(reply, "weight") + other(reply, "weight") ==
					    host->samples * HOST_PERIOD_NS);
	}
	for (unsigned service = 0; service < HOST_SERVICES; service += 5) {
		char keys[64];

		snprintf(keys, sizeof(keys), "view=totals&unit=s%u", service);
		ASK(reply, host, keys);
		check_row(keys, number(reply, "samples") == host->service_samples[service]);
	}
	if (host->options.branches) {
		ASK(edges, host, "view=branches");
		ASK(blocks, host, "view=blocks");

		assert_int_equal(sum_rows(edges, "count") + other(edges, "count"),
				 host->branch_entries);
		assert_int_equal(sum_rows(blocks, "count") + other(blocks, "count"),
				 number(blocks, "count"));
	}
}

static void rows_and_other_equal_the_totals_under_any_memory_limit(void **state)
{
	uint64_t seed = test_seed();

	for (unsigned shift = 20; shift <= 24; shift += 2) {
		size_t memory = (1U << shift) + test_random(&seed) % (1U << shift);
		PT_AUTO(host) host = host_new(&(struct host_options){
			.cpus = 1, .memory_bytes = memory, .seed = seed, .branches = true });

		for (int second = 0; second < 150; second++) {
			host->endless = second > 100;
			host_run(host, 1);
			assert_in_range(pt_history_bytes(host->history), 1,
					pt_budget_split(memory).history_bytes);
		}
		host_stop(host);
		check_totals(host);
	}
}

static void merging_in_any_order_gives_one_result(void **state)
{
	const char *keys[] = { "view=stacks&by=tid&limit=0", "view=branches&by=pid&limit=0" };
	uint64_t seed = test_seed();
	PT_AUTO(host) host =
		host_new(&(struct host_options){ .cpus = 1, .seed = seed, .branches = true });

	host_run(host, 12);
	host_stop(host);
	for (int i = 0; i < 2; i++) {
		struct pt_track *track = i ? &host->history->branches : &host->history->stacks;
		ASK(before, host, keys[i]);

		while (track->spans.count > 1) {
			struct pt_span *span =
				&track->spans.items[test_random(&seed) % (track->spans.count - 1)];
			size_t recent;

			assert_int_equal(pt_span_add_span(span, span + 1), 0);
			pt_span_clear(span + 1);
			memmove(span + 1, span + 2,
				(track->spans.items + --track->spans.count - span - 1) *
					sizeof(*span));
			if (test_random(&seed) % 2)
				assert_int_equal(pt_span_shed(host->history, span, 0), 0);
			if (test_random(&seed) % 2)
				assert_int_equal(pt_history_sweep(host->history, 0, &recent), 0);
		}
		ASK(after, host, keys[i]);
		assert_true(json_array_size(json_object_get(after, "rows")) > 100);
		assert_true(json_equal(before, after));
	}
}

static void check_digests_change_no_answer(struct host *host)
{
	static const char *const questions[] = {
		"view=stacks&by=process,unit&limit=0",
		"view=functions&unit=s3&from=2027-01-04T00:30:00Z&limit=0",
		"view=functions&to=2027-01-04T01:59:00Z&limit=0",
		"view=totals&by=cgroup&limit=0",
		"view=totals&by=comm,pid&limit=0",
	};
	json_auto_t *answers = json_array();

	for (size_t kind = 0; kind < PT_DIGESTS; kind++)
		assert_int_not_equal(host->history->digests[kind].spans.items[1].stacks.size, 0);
	for (size_t i = 0; i < PT_COUNT(questions); i++)
		json_array_append_new(answers, host_ask(host, PT_ROUTE_PROFILE, questions[i]));
	pt_digests_forget(host->history, 0, UINT64_MAX);
	for (size_t i = 0; i < PT_COUNT(questions); i++) {
		ASK(answer, host, questions[i]);
		check_row(questions[i], json_equal(answer, json_array_get(answers, i)));
	}
}

/* The short form of the day that ./dev bench runs: 64 times fewer CPUs, and a tenth of the time. */
static void hours_fit_and_an_old_spike_is_found(void **state)
{
	const size_t memory = 3 * PT_MIB;
	PT_AUTO(host) host = host_new(
		&(struct host_options){ .cpus = 1, .memory_bytes = memory, .seed = test_seed() });
	PT_SCOPED(pt_buf) name = { 0 };

	host_run(host, 20 * MINUTE);
	host->spiking = true;
	host_run(host, 2 * MINUTE);
	host->spiking = false;
	host_run(host, 2 * HOUR);
	assert_in_range(pt_history_bytes(host->history), 1, pt_budget_split(memory).history_bytes);
	check_totals(host);

	ASK(all, host, "view=functions");
	assert_true(warns(all, "shed"));
	assert_in_range(other(all, "evicted"), 0, host->samples / 10);

	/* The range grows to the minutes that it touches, and says so. */
	ASK(spike, host, "from=2027-01-04T00:20:30Z&to=2027-01-04T00:21:30Z");
	assert_string_equal(text(spike, "from"), "2027-01-04T00:20:00.000Z");
	assert_string_equal(text(spike, "to"), "2027-01-04T00:22:00.000Z");
	assert_int_equal(number(spike, "samples"), 2 * MINUTE * 49);
	assert_string_equal(text(first_row(spike), "symbol"), host_spike_name(host, &name));

	ASK(recent, host, "last=5s&view=stacks&limit=1");
	assert_int_equal(number(recent, "windows"), 5);
	assert_int_equal(json_array_size(json_object_get(first_row(recent), "stack")), 21);

	json_auto_t *timeline = host_ask(host, PT_ROUTE_TIMELINE, "step=10m&by=unit&limit=3");
	assert_int_equal(sum_rows(timeline, "samples"), host->samples);
	assert_int_equal(json_array_size(json_object_get(timeline, "rows")), 15 * 4);
	assert_int_equal(number(first_row(timeline), "duration_ms"), 10 * MINUTE * 1000);
	check_digests_change_no_answer(host);
}

/* Returns how many of them a query would read. */
static size_t check_digests_match_their_spans(const struct pt_history *history, enum pt_digest kind)
{
	const struct pt_track *stacks = &history->stacks;
	size_t filled = 0;

	pt_for_each(digest, &history->digests[kind].spans) {
		size_t first = pt_track_find(stacks, digest->first);
		size_t last = pt_track_find(stacks, digest->last);
		struct pt_range range = { digest->first, digest->last + 1 };
		struct pt_stack_count row;
		uint64_t samples = 0;

		assert_true(last < stacks->spans.count);
		assert_int_equal(stacks->spans.items[first].first, digest->first);
		assert_int_equal(stacks->spans.items[last].last, digest->last);
		if (!digest->stacks.size)
			continue;
		for (struct pt_unpacker rows = pt_unpack(&digest->stacks);
		     pt_unpack_stack(&rows, &row);)
			samples += row.samples;
		assert_int_equal(samples, pt_range_tally(stacks, range, 0).samples);
		filled++;
	}
	return filled;
}

static void digests_follow_clock_jumps_new_window_lengths_and_expiry(void **state)
{
	uint64_t seed = test_seed();
	PT_AUTO(host) host = host_new(
		&(struct host_options){ .cpus = 1, .memory_bytes = 3 * PT_MIB, .seed = seed });
	const struct pt_history *history = host->history;

	for (int round = 0; round < 80; round++) {
		int64_t jump_ms = (int64_t)(test_random(&seed) % 200000) - 100000;

		host_run(host, 5);
		host->source.wall_offset_ns += jump_ms * (int64_t)PT_NS_PER_MS;
		pt_collector_configure(host->collector, round % 2 ? 1000 : 2000, 0);
		host_run(host, 5);
		host->now_ns += 20 * MINUTE * PT_NS_PER_S;
		host_run(host, 1);
		for (enum pt_digest kind = 0; kind < PT_DIGESTS; kind++)
			check_digests_match_their_spans(history, kind);
	}
	assert_true(history->stacks.first_window > history->first_window);
	assert_true(check_digests_match_their_spans(history, PT_DIGEST_TOTALS) > 10);

	ASK(digested, host, "view=totals&by=unit");
	pt_digests_forget(host->history, 0, UINT64_MAX);
	ASK(plain, host, "view=totals&by=unit");
	assert_true(json_equal(digested, plain));
}

static void branches_keep_their_names_when_an_earlier_run_has_lost_them(void **state)
{
	static const char *const questions[] = { "view=branches&limit=0", "view=blocks&limit=0",
						 "view=calls&limit=0" };
	PT_SCOPED(pt_buf) other_path = { 0 };
	PT_AUTO(host) host = host_new(&(struct host_options){ .cpus = 1, .branches = true });
	json_auto_t *answers = json_array();

	host_run(host, 1);
	pt_buf_printf(&other_path, "/.%s", host->options.elf);
	host->options.elf = other_path.data;
	host->introduced = false;
	host_run(host, 3);
	for (size_t i = 0; i < PT_COUNT(questions); i++)
		json_array_append_new(answers, host_ask(host, PT_ROUTE_PROFILE, questions[i]));

	pt_entry_of(host->object)->size = 0; /* It now knows no function. */
	for (size_t i = 0; i < PT_COUNT(questions); i++) {
		ASK(answer, host, questions[i]);

		check_row(questions[i], first_row(answer));
		check_row(questions[i], json_equal(answer, json_array_get(answers, i)));
	}
}

struct subscriber {
	struct host *host;
	struct pt_query query;
	struct pt_stream_cursor cursor;
};

static void subscriber_clear(struct subscriber *subscriber)
{
	pt_query_clear(&subscriber->query);
}

static struct subscriber subscribe(struct host *host, enum pt_route route, const char *keys)
{
	struct subscriber subscriber = { host };

	host_query(&subscriber.query, route, keys);
	assert_int_equal(
		pt_stream_start(host->history, &subscriber.query, &subscriber.cursor, NULL), 0);
	return subscriber;
}

/* NULL if none is due. */
static json_t *next_line(struct subscriber *subscriber)
{
	struct pt_reply reply = { 0 };
	int rc = pt_stream_next(subscriber->host->history, &subscriber->query, &subscriber->cursor,
				&reply, NULL);

	assert_in_range(rc, 0, 1);
	return rc ? host_parse(&reply) : NULL;
}

static void lines_end_on_multiples_of_the_interval(void **state)
{
	PT_AUTO(host) host = host_new(&(struct host_options){ .cpus = 1 });

	host_run(host, 7);
	PT_SCOPED(subscriber) subscriber = subscribe(host, PT_ROUTE_STREAM, "interval=5s");
	host_run(host, 2);
	assert_null(next_line(&subscriber));
	host->to_lose = 3;
	host_run(host, 1);

	json_auto_t *line = next_line(&subscriber);
	assert_string_equal(text(line, "from"), "2027-01-04T00:00:05.000Z");
	assert_string_equal(text(line, "to"), "2027-01-04T00:00:10.000Z");
	assert_int_equal(number(line, "seq"), HOST_START_MS + 9);
	assert_int_equal(number(line, "lost"), 3);
	assert_null(next_line(&subscriber));

	host_run(host, 17);
	json_auto_t *missed = next_line(&subscriber);
	assert_int_equal(number(missed, "windows"), 15);
	assert_int_equal(number(missed, "samples"), 15 * 49);
	assert_true(json_is_null(json_object_get(missed, "gap")));

	host_stop(host);
	json_auto_t *last = next_line(&subscriber);
	assert_int_equal(number(last, "samples"), 2 * 49);
}

static void a_gap_tells_its_reason_and_its_samples(void **state)
{
	static const struct {
		const char *name, *keys, *reason;
		uint64_t stall_seconds;
		bool counted;
	} cases[] = {
		{ "merged", "view=totals", "merged", 7 * MINUTE, true },
		{ "merged, filtered", "view=totals&unit=s0", "merged", 7 * MINUTE },
		{ "expired", "view=totals", "expired", 25 * HOUR, true },
		{ "an earlier daemon's seq", "view=totals&after=5", "restart" },
		{ "a seq from the future", "view=totals&after=9999999999999", "restart" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_AUTO(host) host =
			host_new(&(struct host_options){ .cpus = 1, .memory_bytes = 128 * PT_MIB });

		host_run(host, 10);
		uint64_t before = host->samples;
		PT_SCOPED(subscriber) subscriber = subscribe(host, PT_ROUTE_STREAM, cases[i].keys);
		host_run(host, 70);
		host->now_ns += cases[i].stall_seconds * PT_NS_PER_S;
		host_run(host, 11);

		json_auto_t *line = next_line(&subscriber);
		json_t *gap = json_object_get(line, "gap");
		check_row(cases[i].name,
			  gap && pt_streq(text(gap, "reason") ?: "", cases[i].reason));
		check_row(cases[i].name,
			  cases[i].counted ? number(gap, "samples") + number(line, "samples") ==
						     host->samples - before
					   : json_is_null(json_object_get(gap, "samples")));
	}
}

static void a_late_sample_joins_the_open_window(void **state)
{
	PT_AUTO(host) host = host_new(&(struct host_options){ .cpus = 1 });

	host_run(host, 70);
	host->late = 5;
	host_run(host, 1);

	ASK(reply, host, "last=1s");
	assert_int_equal(number(reply, "samples"), 49 + 5);
	assert_int_equal(host->history->report.late, 5);
}

static void time_follows_the_wall_clock_and_never_runs_backwards(void **state)
{
	static const struct {
		int64_t jump_seconds;
		const char *from, *to;
	} cases[] = {
		{ 3600, "2027-01-04T00:00:00.000Z", "2027-01-04T01:00:20.000Z" },
		{ -3600, "2027-01-03T23:00:00.000Z", "2027-01-03T23:00:20.000Z" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_AUTO(host) host =
			host_new(&(struct host_options){ .cpus = 1, .memory_bytes = 128 * PT_MIB });

		host_run(host, 10);
		host->source.wall_offset_ns += cases[i].jump_seconds * (int64_t)PT_NS_PER_S;
		host_run(host, 10);

		ASK(all, host, "");
		ASK(recent, host, "last=3s");
		check_row(cases[i].to, number(all, "samples") == host->samples);
		check_row(cases[i].to, number(all, "seq") == HOST_START_MS + 19);
		assert_string_equal(text(all, "from"), cases[i].from);
		assert_string_equal(text(all, "to"), cases[i].to);
		check_row(cases[i].to, number(recent, "samples") == 3 * UINT64_C(49));
	}
}

static void a_new_window_length_applies_from_the_next_seal(void **state)
{
	PT_AUTO(host) host = host_new(&(struct host_options){ .cpus = 1 });

	host_run(host, 2);
	pt_collector_configure(host->collector, 5000, 0);
	host_run(host, 13);

	ASK(all, host, "");
	ASK(last, host, "last=1s");
	assert_int_equal(number(all, "samples"), host->samples);
	assert_int_equal(number(all, "windows"), 3 + 3);
	assert_string_equal(text(all, "from"), "2027-01-04T00:00:00.000Z");
	assert_string_equal(text(last, "from"), "2027-01-04T00:00:10.000Z");
}

static void a_range_outside_history_is_empty_and_says_so(void **state)
{
	static const char *const cases[] = { "to=-1h", "from=2030-01-01T00:00:00Z", "from=now" };
	PT_AUTO(host) host = host_new(&(struct host_options){ .cpus = 1 });

	host_run(host, 3);
	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		ASK(reply, host, cases[i]);

		check_row(cases[i], !number(reply, "windows") && !number(reply, "samples"));
		check_row(cases[i], warns(reply, "empty_range"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_and_other_equal_the_totals_under_any_memory_limit),
		cmocka_unit_test(merging_in_any_order_gives_one_result),
		cmocka_unit_test(hours_fit_and_an_old_spike_is_found),
		cmocka_unit_test(digests_follow_clock_jumps_new_window_lengths_and_expiry),
		cmocka_unit_test(branches_keep_their_names_when_an_earlier_run_has_lost_them),
		cmocka_unit_test(lines_end_on_multiples_of_the_interval),
		cmocka_unit_test(a_gap_tells_its_reason_and_its_samples),
		cmocka_unit_test(a_late_sample_joins_the_open_window),
		cmocka_unit_test(time_follows_the_wall_clock_and_never_runs_backwards),
		cmocka_unit_test(a_new_window_length_applies_from_the_next_seal),
		cmocka_unit_test(a_range_outside_history_is_empty_and_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
