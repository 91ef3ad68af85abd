#include "base/parse.h"
#include "base/pool.h"
#include "base/text.h"
#include "tests/unit/unit.h"

static void table_agrees_with_an_array(void **state)
{
	struct item {
		uint32_t key, value;
	};
	PT_TABLE(struct item) table = { 0 };
	uint32_t model[500] = { 0 };
	uint64_t seed = test_seed();

	for (uint32_t step = 1; step < 50000; step++) {
		uint32_t key = test_random(&seed) % PT_COUNT(model);
		struct item *item = pt_table_get(&table, &key);

		assert_int_equal(item ? item->value : 0, model[key]);
		if (item && test_random(&seed) % 2) {
			pt_table_remove(&table, item);
			model[key] = 0;
		} else {
			pt_table_put(&table, &key)->value = model[key] = step;
		}
		if (step % 9000 == 0)
			pt_table_reindex(&table);
	}
	pt_table_clear(&table);
}

static void pool_gives_equal_bytes_one_id(void **state)
{
	PT_SCOPED(pt_pool) pool = { 0 };
	uint32_t id;

	for (unsigned i = 0; i < 2000; i++) {
		char text[16];

		snprintf(text, sizeof(text), "%u", i % 1000);
		assert_int_equal(pt_pool_add_text(&pool, text, &id), 0);
		assert_int_equal(id, i % 1000 + 1);
		assert_string_equal(pt_pool_get(&pool, id), text);
	}
	assert_int_equal(pt_pool_add_text(&pool, NULL, &id), 0);
	assert_null(pt_pool_get(&pool, id));
}

static void quantities_parse(void **state)
{
	static const struct {
		int (*parse)(const char *, uint64_t *);
		const char *text;
		int64_t want;
	} cases[] = {
		{ pt_parse_u64, "010", 10 },
		{ pt_parse_u64, "0x1F", 31 },
		{ pt_parse_u64, "-1", -EINVAL },
		{ pt_parse_u64, "18446744073709551616", -EINVAL },
		{ pt_parse_size, "128M", 128 << 20 },
		{ pt_parse_size, "1.5 kib", 1536 },
		{ pt_parse_size, "1M1", -EINVAL },
		{ pt_parse_size, "99999999999G", -EINVAL },
		{ pt_parse_duration, "90", 90000 },
		{ pt_parse_duration, "0.1s", 100 },
		{ pt_parse_duration, "1h 30min", 5400000 },
		{ pt_parse_duration, "1h30", -EINVAL },
		{ pt_parse_duration, "1 2", -EINVAL },
		{ pt_parse_duration, "", -EINVAL },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		uint64_t value;
		int r = cases[i].parse(cases[i].text, &value);

		check_row(cases[i].text, (r < 0 ? r : (int64_t)value) == cases[i].want);
	}
}

static void names_stay_text(void **state)
{
	PT_SCOPED(pt_buf) buf = { 0 };

	pt_text_add_utf8(&buf, "\xc3\xa9\xff\n\xed\xa0\x80");
	assert_string_equal(buf.data, "é\ufffd\n\ufffd\ufffd\ufffd");
	pt_buf_truncate(&buf, 0);
	pt_text_add_printable(&buf, "a\x1b[2J\xc2\x9b!");
	assert_string_equal(buf.data, "a\ufffd[2J\ufffd!");
}

static void buffer_failure_sticks(void **state)
{
	PT_SCOPED(pt_buf) buf = { .limit = 4 };

	pt_buf_printf(&buf, "%d", 123);
	pt_buf_add_decimal(&buf, 45);
	pt_buf_add_char(&buf, '6');
	assert_int_equal(buf.error, -EFBIG);
	assert_string_equal(buf.data, "123");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_agrees_with_an_array),
		cmocka_unit_test(pool_gives_equal_bytes_one_id),
		cmocka_unit_test(quantities_parse),
		cmocka_unit_test(names_stay_text),
		cmocka_unit_test(buffer_failure_sticks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
