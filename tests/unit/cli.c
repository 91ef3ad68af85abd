#include "tests/unit/unit.h"

#include "cli/client.h"
#include "cli/compare.h"
#include "cli/keys.h"
#include "cli/relatives.h"
#include "cli/render.h"

/* JSON with ' for ". */
static json_t *parse(const char *text)
{
	PT_AUTO_FREE char *copy = strdup(text);

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	json_t *value = json_loads(copy, 0, NULL);
	assert_non_null(value);
	return value;
}

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

static void responses_read_the_same_in_pieces_of_any_size(void **state)
{
	static const struct {
		const char *name, *bytes;
		int want, status;
		const char *body, *warning;
	} cases[] = {
		{ "length", OK "content-length: 4\r\n\r\na\r\nb", 0, 200, "a\r\nb" },
		{ "empty", OK "Content-Length: 0\r\n\r\n", 0, 200, "" },
		{ "cut short", OK "Content-Length: 4\r\n\r\nab", 1, 200, "ab" },
		{ "chunks", CHUNKED "2\r\na\n\r\nA\r\n0123456789\r\n0\r\n\r\n", 0, 200,
		  "a\n0123456789" },
		{ "no last chunk", CHUNKED "2\r\nab\r\n", 1, 200, "ab" },
		{ "until the close", "HTTP/1.0 400 Bad\r\n\r\nno", 1, 400, "no" },
		{ "warning", OK "Perftap-Warning: a: b\r\nContent-Length: 0\r\n\r\n", 0, 200, "",
		  "a: b" },
		{ "headers cut short", OK "Content-Le", 1, 0, "" },
		{ "not HTTP", "SSH-2.0\r\n", -EPROTO, 0, "" },
		{ "bad length", OK "Content-Length: -1\r\n\r\n", -EPROTO, 0, "" },
		{ "bad chunk", CHUNKED "zz\r\n", -EPROTO, 200, "" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		size_t size = strlen(cases[i].bytes);

		for (size_t piece = 1; piece <= size; piece++) {
			PT_SCOPED(pt_response) response = { 0 };
			int r = 1;

			for (size_t at = 0; r > 0 && at < size; at += piece)
				r = pt_response_feed(&response, cases[i].bytes + at,
						     pt_min(piece, size - at));
			check_row(cases[i].name, r == cases[i].want);
			check_row(cases[i].name, response.status == cases[i].status);
			check_row(cases[i].name,
				  pt_streq(pt_buf_text(&response.reply.body), cases[i].body));
			check_row(cases[i].name,
				  pt_streq(response.reply.warnings[0].message,
					   cases[i].warning ? cases[i].warning : ""));
		}
	}
}

static void local_times_become_instants(void **state)
{
	/* 10:30 local time on 28 March 2027, whose night had no 02:00 to 03:00. */
	const uint64_t now_ms = UINT64_C(1806222600000);
	static const struct {
		const char *name, *from, *to, *want_from, *want_to;
	} cases[] = {
		{ "today", "9:00", "09:10:30", "2027-03-28T07:00:00Z", "2027-03-28T07:10:30Z" },
		{ "ends later today", "10:00", "11:00", "2027-03-28T08:00:00Z",
		  "2027-03-28T09:00:00Z" },
		{ "yesterday, in winter time", "11:00", "now", "2027-03-27T10:00:00Z", "now" },
		{ "across midnight", "23:50", "00:10", "2027-03-27T22:50:00Z",
		  "2027-03-27T23:10:00Z" },
		{ "only the end", "-2h", "10:00", "-2h", "2027-03-28T08:00:00Z" },
		{ "not times of day", "25:00", "10:00x", "25:00", "10:00x" },
		{ "other forms", "1800000000", "2027-03-28T07:00:00Z", "1800000000",
		  "2027-03-28T07:00:00Z" },
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_keys) keys = { 0 };

		pt_keys_add(&keys, "from", cases[i].from);
		pt_keys_add(&keys, "to", cases[i].to);
		pt_keys_resolve_clock(&keys, now_ms);
		check_row(cases[i].name, pt_streq(pt_keys_get(&keys, "from"), cases[i].want_from));
		check_row(cases[i].name, pt_streq(pt_keys_get(&keys, "to"), cases[i].want_to));
	}
}

static void cuts_count_columns(void **state)
{
	static const struct {
		const char *markup;
		size_t width, tail;
		const char *want;
	} cases[] = {
		{ "abcdef", 6, 2, "abcdef" },
		{ "abcdefg", 6, 0, "abcde…" },
		{ "abcdefg", 6, 2, "abc…fg" },
		{ "abcde" PT_DIM "fg", 4, 1, "ab…" PT_DIM "g" },
		{ "日本語です", 6, 0, "日本…" },
		{ "日本語です", 8, 3, "日本…す" },
		{ "abc", 0, 0, "" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_buf) out = { 0 };
		size_t taken =
			pt_markup_cut(&out, cases[i].markup, cases[i].width, cases[i].tail, true);

		assert_string_equal(pt_buf_text(&out), cases[i].want);
		assert_int_equal(taken, pt_markup_width(cases[i].want));
	}
}

#define LONG_NAME "std::vector<std::basic_string<char>>::_M_realloc_insert_日本語_\\u001b[2J\\u0004"
#define PLACE "{'object': '/lib/libc.so.6', 'symbol': '" LONG_NAME "', 'symbol_offset': '0x1a'}"
#define HEAD                                                                     \
	"'event': 'cpu', 'weight_unit': 'nanoseconds', 'samples': 4, 'lost': 7," \
	"'from': '2020-01-04T22:00:41.000Z', 'to': '2020-01-04T22:00:41.500Z',"  \
	"'duration_ms': 500, 'weight': 1000000000, 'truncated': 1,"

static const char *const profiles[] = {
	"{" HEAD "'view': 'functions', 'other': {'samples': 1, 'weight': 250000000}, 'rows': ["
	"{'pid': 12, 'unit': null, 'symbol': 'spin', 'object': '/bin/app', 'samples': 3,"
	" 'weight': 750000000, 'total_weight': 1000000000}]}",
	"{" HEAD "'view': 'functions', 'rows': [{'comm': '" LONG_NAME "', 'symbol': '" LONG_NAME
	"', 'object': '" LONG_NAME "', 'samples': 4, 'weight': 1000000000}]}",
	"{" HEAD "'view': 'stacks', 'rows': [{'stack': ['[truncated]', '" LONG_NAME
	"', 'a b', '" LONG_NAME "'], 'samples': 4, 'weight': 1000000000}]}",
	"{" HEAD "'view': 'branches', 'count': 9, 'other': {'count': 1}, 'rows': [{'from': " PLACE
	", 'to': " PLACE ", 'count': 8, 'mispredicted': 2, 'cycles': 80, 'type': 'cond',"
	" 'taken_share': 0.5}]}",
};

static void render(struct pt_page page, const char *text, struct pt_buf *out)
{
	json_auto_t *profile = parse(text);

	pt_render_heading(&page, "", profile);
	pt_render_rows(&page, profile, NULL);
	pt_page_encode(&page, out);
	pt_buf_clear(&page.text);
}

static void a_table_has_shares_cores_and_losses(void **state)
{
	PT_SCOPED(pt_buf) out = { 0 };

	setenv("TZ", "UTC", 1);
	tzset();
	render((struct pt_page){ 0 }, profiles[0], &out);
	assert_string_equal(
		pt_buf_text(&out),
		"cpu: 4 samples, 2.00 cores over 500ms (2020-01-04 22:00:41 to 22:00:41)\n"
		"7 records lost, 25.0% of stacks truncated\n"
		"  SELF  CORES   TOTAL  SAMPLES  UNIT  PID  OBJECT  FUNCTION\n"
		" 75.0%   1.50  100.0%        3  -      12  app     spin\n"
		" 25.0%   0.50                1                     (other)\n");
}

static void tables_fit_every_width(void **state)
{
	for (size_t i = 0; i < PT_COUNT(profiles); i++) {
		for (size_t width = 2; width < 200; width++) {
			PT_SCOPED(pt_buf) out = { 0 };

			render((struct pt_page){ .width = width,
						 .unicode = width % 2,
						 .live = width % 3 },
			       profiles[i], &out);
			for (const char *at = out.data; *at; at++)
				assert_true(*at == '\n' || (unsigned char)*at >= ' ');
			for (char *rest = out.data; rest;)
				assert_in_range(pt_markup_width(strsep(&rest, "\n")), 0, width);
		}
	}
}

static void a_diff_keeps_the_largest_changes_and_leads_with_growth(void **state)
{
	json_auto_t *base =
		parse("{'view': 'functions', 'samples': 1000, 'weight': 1000, 'rows': ["
		      "{'symbol': 'gone', 'object': 'v1', 'samples': 500, 'weight': 500},"
		      "{'symbol': 'grew', 'object': 'v1', 'samples': 125, 'weight': 125},"
		      "{'symbol': 'same', 'object': 'v1', 'samples': 375, 'weight': 375}]}");
	json_auto_t *current =
		parse("{'view': 'functions', 'samples': 8, 'weight': 8000, 'rows': ["
		      "{'symbol': 'same', 'object': 'v2', 'samples': 3, 'weight': 3000},"
		      "{'symbol': 'grew', 'object': 'v2', 'samples': 3, 'weight': 3000},"
		      "{'symbol': 'grew', 'object': 'v3', 'samples': 2, 'weight': 2000}]}");
	json_auto_t *want = parse(
		"[{'symbol': 'grew', 'object': 'v2', 'samples': 5, 'weight': 5000, 'share': 0.625,"
		" 'base_samples': 125, 'base_weight': 125, 'base_share': 0.125, 'change': 0.5,"
		" 'significant': true},"
		"{'symbol': 'gone', 'object': 'v1', 'samples': 0, 'weight': 0, 'share': 0.0,"
		" 'base_samples': 500, 'base_weight': 500, 'base_share': 0.5, 'change': -0.5,"
		" 'significant': false}]");
	json_auto_t *diff = pt_compare_profiles(base, current, 2);

	assert_true(json_equal(json_object_get(diff, "rows"), want));
	assert_int_equal(pt_json_get_number(json_object_get(diff, "other"), "weight"), 3000);
	assert_int_equal(pt_json_get_number(json_object_get(diff, "other"), "base_weight"), 375);
}

static void relatives_count_a_recursive_stack_once(void **state)
{
	json_auto_t *profile =
		parse("{'rows': ["
		      "{'stack': ['a', 'f', 'g', 'f', 'h'], 'samples': 1, 'weight': 1},"
		      "{'stack': ['b', 'f_[k]'], 'samples': 2, 'weight': 2},"
		      "{'stack': ['a', 'ff'], 'samples': 4, 'weight': 4}]}");
	json_auto_t *want = parse("{'samples': 3, 'weight': 3, 'rows': ["
				  "{'role': 'caller', 'symbol': 'b', 'samples': 2, 'weight': 2},"
				  "{'role': 'caller', 'symbol': 'a', 'samples': 1, 'weight': 1},"
				  "{'role': 'self', 'symbol': 'f', 'samples': 2, 'weight': 2},"
				  "{'role': 'callee', 'symbol': 'h', 'samples': 1, 'weight': 1}]}");

	assert_int_equal(pt_relatives_find(profile, "f"), 0);
	assert_true(json_equal(profile, want));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(responses_read_the_same_in_pieces_of_any_size),
		cmocka_unit_test(local_times_become_instants),
		cmocka_unit_test(cuts_count_columns),
		cmocka_unit_test(a_table_has_shares_cores_and_losses),
		cmocka_unit_test(tables_fit_every_width),
		cmocka_unit_test(a_diff_keeps_the_largest_changes_and_leads_with_growth),
		cmocka_unit_test(relatives_count_a_recursive_stack_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
