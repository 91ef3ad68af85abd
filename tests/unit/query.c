#include "profile/query.h"
#include "tests/unit/unit.h"

static void times_are_read_as_people_write_them(void **state)
{
	static const struct {
		const char *text;
		int kind;
		uint64_t ms;
	} cases[] = {
		{ "2027-01-04T00:00:00Z", PT_INSTANT_UNIX, 1799020800000 },
		{ "2027-01-04t00:00:00.25z", PT_INSTANT_UNIX, 1799020800250 },
		{ "2027-01-04 01:30:00.123456789+01:30", PT_INSTANT_UNIX, 1799020800123 },
		{ "2027-01-04T01:00:00 01:00", PT_INSTANT_UNIX, 1799020800000 },
		{ "2027-01-03T19:00:00-05:00", PT_INSTANT_UNIX, 1799020800000 },
		{ "1799020800", PT_INSTANT_UNIX, 1799020800000 },
		{ "1799020800.5", PT_INSTANT_UNIX, 1799020800500 },
		{ "1799020800123", PT_INSTANT_UNIX, 1799020800123 },
		{ "0", PT_INSTANT_UNIX, 0 },
		{ "now", PT_INSTANT_AGO, 0 },
		{ "-2h", PT_INSTANT_AGO, 7200000 },
		{ "now-90s", PT_INSTANT_AGO, 90000 },
		{ "" },
		{ "2h" },
		{ "nowish" },
		{ "2027-01-04" },
		{ "2027-01-04T00:00:00" },
		{ "2027-02-30T00:00:00Z" },
		{ "1969-01-01T00:00:00Z" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		struct pt_instant instant;
		int rc = pt_instant_parse(cases[i].text, &instant);

		check_row(cases[i].text, rc == (cases[i].kind ? 0 : -EINVAL));
		check_row(cases[i].text, rc < 0 || ((int)instant.kind == cases[i].kind &&
						    instant.ms == cases[i].ms));
	}
}

static int parse(struct pt_query *query, const char *keys, struct pt_error *err)
{
	PT_AUTO_FREE char *copy = strdup(keys);

	for (char *rest = copy; rest;) {
		char *value = strsep(&rest, "&"), *key = strsep(&value, "=");
		int rc = pt_query_set(query, key, value, err);

		if (rc < 0)
			return rc;
	}
	return pt_query_finish(query, err);
}

static void a_mistake_says_what_is_valid(void **state)
{
	static const struct {
		const char *keys, *cure;
		enum pt_route route;
	} cases[] = {
		{ "viw=stacks", "event, view, last" },
		{ "after=0", "not a key here" },
		{ "view=stack", "functions, stacks, totals" },
		{ "view=stacks&view=totals", "given twice" },
		{ "by=comm,match", "pod_uid, object" },
		{ "pid=1,2", "repeat the key" },
		{ "unit=", "is empty" },
		{ "limit=-1", "0 for all" },
		{ "last=0", "90s" },
		{ "last=5m&to=now", "either last" },
		{ "from=-1h&to=-2h", "earlier" },
		{ "from=yesterday", "-2h" },
		{ "sort=cycles", "weight, total or count" },
		{ "view=blocks&sort=mispredicted", "count or cycles" },
		{ "format=folded&view=totals", "leave the view out" },
		{ "format=bolt", "name it with object" },
		{ "format=bolt&object=a&limit=5", "takes no" },
		{ "value=weight", "format=folded" },
		{ "format=pprof", "cannot be streamed", PT_ROUTE_STREAM },
		{ "format=folded", "json or rows", PT_ROUTE_TIMELINE },
		{ "seconds=0", "1 to 3600", PT_ROUTE_SCRAPE },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_query) query = { .route = cases[i].route };
		struct pt_error err;

		check_row(cases[i].keys, parse(&query, cases[i].keys, &err) == -EINVAL);
		check_row(cases[i].keys, strstr(err.message, cases[i].cure));
	}
}

static void only_equal_questions_share_a_fingerprint(void **state)
{
	static const struct {
		const char *a, *b;
		bool equal;
	} cases[] = {
		{ "view=functions&limit=100", "after=0", true },
		{ "Pod-UID=a&cgroup=a/b/", "cgroup=/sys/fs/cgroup/a/b&pod_uid=a", true },
		{ "by=pid&by=comm", "by=pid, comm,pid", true },
		{ "by=pid,comm", "by=comm,pid" },
		{ "comm=a", "process=a" },
		{ "comm=ab", "comm=a&comm=b" },
		{ "interval=2s", "interval=3s" },
		{ "inline=1", "inline=0" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_query) a = { PT_ROUTE_STREAM };
		PT_SCOPED(pt_query) b = { PT_ROUTE_STREAM };
		PT_SCOPED(pt_buf) x = { 0 };
		PT_SCOPED(pt_buf) y = { 0 };

		check_row(cases[i].a, !parse(&a, cases[i].a, NULL) && !parse(&b, cases[i].b, NULL));
		pt_query_fingerprint(&a, &x);
		pt_query_fingerprint(&b, &y);
		check_row(cases[i].a, cases[i].equal == (x.size == y.size &&
							 memcmp(x.data, y.data, x.size) == 0));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_read_as_people_write_them),
		cmocka_unit_test(a_mistake_says_what_is_valid),
		cmocka_unit_test(only_equal_questions_share_a_fingerprint),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
