/* The indexer's tables, and JIT maps: all on bytes in memory. */
#include <sys/socket.h>
#include <unistd.h>

#include "privsep/indexer/kallsyms.h"
#include "symbol/index.h"
#include "symbol/jitmap.h"
#include "tests/unit/unit.h"

static void seal(struct pt_draft *draft, struct pt_index *ret)
{
	PT_AUTO_FD fd = pt_draft_seal(draft, SIZE_MAX, NULL);

	assert_true(fd >= 0);
	assert_int_equal(pt_index_map(fd, SIZE_MAX, ret), 0);
}

/* "name@start", with an empty name for a function that has none; or "-". */
static const char *describe(const struct pt_index *index, uint64_t position)
{
	static char text[PT_INDEX_MAX_NAME + 32];
	PT_SCOPED(pt_buf) name = { 0 };
	struct pt_function function;

	if (!pt_index_find(index, position, &function))
		return "-";
	pt_index_name(index, &function, &name);
	snprintf(text, sizeof(text), "%s@%" PRIu32, pt_buf_text(&name), function.start);
	return text;
}

static void test_demangling(void **state)
{
	static const struct {
		const char *symbol, *want;
	} cases[] = {
		{ "main", "main" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_ZN4shop4Cart3addEi", "shop::Cart::add" },
		{ "_ZN4shop3sumIlEET_S1_", "shop::sum<long>" },
		{ "_ZNSt6thread4joinEv@GLIBCXX_3.4.11", "std::thread::join" },
		{ "_ZN4shop4cart3add17h0123456789abcdefE", "shop::cart::add" },
		{ "_RNvNtCs1234_4shop4cart3add", "shop::cart::add" },
		{ "_ZN4shop4cart3add17h0123456789abcdefE.llvm.1234", "shop::cart::add" },
		{ "_ZN4shop4Cart3addEi.cold", "shop::Cart::add" },
		{ "_ZN4shop", "_ZN4shop" },
		{ "_Run", "_Run" },
		{ "@odd", "@odd" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_buf) out = { 0 };

		pt_demangle(cases[i].symbol, &out);
		assert_string_equal(pt_buf_text(&out), cases[i].want);
	}
}

static void test_long_names_are_demangled(void **state)
{
	PT_SCOPED(pt_buf) symbol = { 0 };
	PT_SCOPED(pt_buf) out = { 0 };

	pt_buf_add_text(&symbol, "_ZN4shop3sumI");
	for (int i = 0; i < 300; i++)
		pt_buf_add_text(&symbol, "8Quantity");
	pt_buf_add_text(&symbol, "EEvv");
	pt_demangle(symbol.data, &out);
	assert_non_null(pt_skip_prefix(out.data, "shop::sum<Quantity, Quantity, "));

	/* The deepest nesting that is let through does not overflow the stack. */
	pt_buf_truncate(&symbol, strlen("_ZN4shop3sumI"));
	memset(pt_buf_extend(&symbol, 8100), 'P', 8100);
	pt_buf_add_text(&symbol, "iEEvv");
	pt_buf_truncate(&out, 0);
	pt_demangle(symbol.data, &out);
	assert_true(out.size > 8100);
}

#define GLOBAL(start, size, name)                     \
	{                                             \
		start, size, name, PT_STANDING_GLOBAL \
	}
#define WEAK(start, size, name)                     \
	{                                           \
		start, size, name, PT_STANDING_WEAK \
	}
#define LOCAL(start, size, name)                     \
	{                                            \
		start, size, name, PT_STANDING_LOCAL \
	}
#define LABEL(start, most, name)                            \
	{                                                   \
		start, most, name, PT_STANDING_GLOBAL, true \
	}
#define ENTRY(start, size)  \
	{                   \
		start, size \
	}

static void test_functions(void **state)
{
	static const struct {
		const char *name;
		struct pt_candidate given[3];
		uint64_t at;
		const char *want;
	} cases[] = {
		{ "none", { { 0 } }, 0, "-" },
		{ "before the first", { GLOBAL(10, 5, "f") }, 9, "-" },
		{ "last byte", { GLOBAL(10, 5, "f") }, 14, "f@10" },
		{ "in a gap", { GLOBAL(20, 5, "g"), GLOBAL(10, 5, "f") }, 15, "-" },
		{ "beyond 32 bits", { GLOBAL(10, 5, "f") }, 0x10000000a, "-" },
		{ "nameless", { GLOBAL(10, 5, "f"), ENTRY(16, 8) }, 23, "@16" },
		{ "named entry", { ENTRY(10, 5), LOCAL(10, 5, "f") }, 12, "f@10" },
		{ "entry inside", { GLOBAL(10, 20, "f"), ENTRY(16, 8) }, 28, "f@10" },
		{ "label inside", { GLOBAL(10, 20, "f"), LABEL(16, 99, "l") }, 17, "f@10" },
		{ "label to the next", { LABEL(10, 99, "l"), ENTRY(40, 2) }, 39, "l@10" },
		{ "label past the next", { LABEL(10, 99, "l"), ENTRY(40, 2) }, 42, "-" },
		{ "label and its entry", { LABEL(10, 99, "l"), ENTRY(10, 4) }, 14, "-" },
		{ "stub in an entry",
		  { ENTRY(0, 64), { 16, 16, "f", PT_STANDING_STUB } },
		  17,
		  "f@plt@16" },
		{ "fewer underscores",
		  { GLOBAL(1, 5, "__write"), WEAK(1, 5, "write") },
		  1,
		  "write@1" },
		{ "exported", { LOCAL(1, 5, "a"), GLOBAL(1, 5, "__b") }, 1, "__b@1" },
		{ "shorter", { GLOBAL(1, 5, "cfree"), GLOBAL(1, 5, "free@@V2") }, 1, "free@1" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_draft) draft = { 0 };
		PT_SCOPED(pt_index) index = { 0 };

		for (size_t k = 0; k < PT_COUNT(cases[i].given); k++) {
			const struct pt_candidate *c = &cases[i].given[k];
			assert_int_equal(pt_draft_add(&draft, c->start, c->size, c->open, c->name,
						      c->standing),
					 0);
		}
		assert_int_equal(pt_draft_settle(&draft), 0);
		seal(&draft, &index);
		check_row(cases[i].name, pt_streq(describe(&index, cases[i].at), cases[i].want));
	}
}

#define MANY 500
#define STRIDE 70001

/* Names with common beginnings of every length, out of order and across many blocks. */
static void many_names(char names[MANY][400], struct pt_index *ret)
{
	PT_SCOPED(pt_draft) draft = { 0 };

	for (int step = 0; step < MANY; step++) {
		int i = step * 7 % MANY;

		snprintf(names[i], sizeof(names[i]), "%0*d", i % 390, i);
		assert_int_equal(pt_draft_add(&draft, (uint64_t)i * STRIDE, 9, false, names[i],
					      PT_STANDING_LOCAL),
				 0);
	}
	assert_int_equal(pt_draft_settle(&draft), 0);
	seal(&draft, ret);
}

static void test_every_name_comes_back(void **state)
{
	static char names[MANY][400];
	PT_SCOPED(pt_index) index = { 0 };
	char want[500];

	many_names(names, &index);
	for (int i = 0; i < MANY; i++) {
		snprintf(want, sizeof(want), "%.400s@%d", names[i], i * STRIDE);
		assert_string_equal(describe(&index, i * STRIDE + 8), want);
	}
}

/* The sanitizers judge the reads. */
static void test_damaged_index(void **state)
{
	static char names[MANY][400];
	PT_SCOPED(pt_index) whole = { 0 };
	uint64_t seed = test_seed();
	int accepted = 0, refused = 0;

	many_names(names, &whole);
	for (int round = 0; round < 200; round++) {
		size_t size = whole.mapping.size;
		PT_AUTO_FREE uint8_t *copy = malloc(size);
		struct pt_index index;

		memcpy(copy, whole.mapping.data, size);
		for (int i = 0; i < 100; i++)
			copy[test_random(&seed) % size] = test_random(&seed);
		if (round % 4 == 0)
			copy[test_random(&seed) % sizeof(struct pt_index_header)] = 0xff;
		if (pt_index_parse(copy, size, &index) < 0) {
			refused++;
			continue;
		}
		accepted++;
		for (int i = 0; i < MANY; i += 3)
			describe(&index, (uint64_t)i * STRIDE);
	}
	assert_true(accepted && refused);
}

static void test_unwind_table_goes_first(void **state)
{
	PT_SCOPED(pt_draft) draft = { 0 };
	PT_SCOPED(pt_index) index = { 0 };
	struct pt_error err = { "" };

	assert_int_equal(pt_draft_add(&draft, 1, 1, false, "f", PT_STANDING_LOCAL), 0);
	assert_int_equal(pt_draft_settle(&draft), 0);
	pt_buf_printf(&draft.parts[PT_INDEX_UNWIND], "%8192s", "");

	PT_AUTO_FD fd = pt_draft_seal(&draft, 4096, &err);
	assert_int_equal(pt_index_map(fd, 4096, &index), 0);
	assert_string_equal(describe(&index, 1), "f@1");
	assert_int_equal(index.parts[PT_INDEX_UNWIND].size, 0);
	assert_string_equal(err.message, "its tables need 9 KiB; raise the memory setting");
	assert_int_equal(pt_draft_seal(&draft, 8, &err), -EFBIG);
}

static const char *describe_address(const struct pt_index *index, uint64_t address)
{
	size_t count;
	const struct pt_index_region *regions = pt_index_regions(index, &count);

	for (size_t i = 0; i < count; i++)
		if (address - regions[i].address < regions[i].size)
			return describe(index, address - regions[i].address + regions[i].position);
	return "-";
}

/* Each read gives `step` bytes. */
static int index_kallsyms(const char *text, size_t step, struct pt_draft *draft,
			  struct pt_error *err)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	PT_AUTO_FD fd = ends[0];

	for (size_t size; (size = strnlen(text, step)); text += size)
		assert_int_equal(write(ends[1], text, size), size);
	close(ends[1]);
	return pt_kallsyms_index(fd, "", false, draft, err);
}

static void test_kallsyms(void **state)
{
	static const char text[] = "0000000000000000 A fixed_percpu_data\n"
				   "ffffffff81000000 T _text\n"
				   "ffffffff81000000 T startup_64\n"
				   "ffffffff81000030 T __pfx_schedule\n"
				   "ffffffff81000040 T schedule\n"
				   "nonsense\n"
				   "ffffffff81000100 T _etext\n"
				   "ffffffff81000200 D jiffies\n"
				   "ffffffff81000300 t start_kernel\n"
				   "ffffffff81000400 T _einittext\n"
				   "ffffffffc0001040 t nft_second\t[nft]\n"
				   "ffffffffc0001080 r nft_data\t[nft]\n"
				   "ffffffffc0001000 T nft_first\t[nft]\n"
				   "ffffffffc0009000 t bpf_prog_1_a\t[bpf]\n"
				   "ffffffffc0009100 t bpf_prog_2_b\t[bpf]";
	static const struct {
		uint64_t address;
		const char *want;
	} cases[] = {
		{ 0xffffffff8100002f, "startup_64@0" },
		{ 0xffffffff81000030, "-" },
		{ 0xffffffff810000ff, "schedule@64" },
		{ 0xffffffff81000100, "-" },
		{ 0xffffffff81000210, "-" },
		{ 0xffffffff810003ff, "start_kernel@768" },
		{ 0xffffffff81000400, "-" },
		{ 0xffffffffc000103f, "nft_first@1024" },
		{ 0xffffffffc000107f, "nft_second@1088" },
		{ 0xffffffffc0001080, "-" },
		{ 0xffffffffc00090ff, "bpf_prog_1_a@1152" },
		{ 0xffffffffc0009100, "bpf_prog_2_b@1408" },
		{ 0xffffffffc000a100, "-" },
	};
	PT_SCOPED(pt_draft) hidden = { 0 };
	struct pt_error err;

	for (size_t step = 11; step < 2 * sizeof(text); step *= 2) {
		PT_SCOPED(pt_draft) draft = { 0 };
		PT_SCOPED(pt_index) index = { 0 };

		assert_int_equal(index_kallsyms(text, step, &draft, &err), 0);
		seal(&draft, &index);
		for (size_t i = 0; i < PT_COUNT(cases); i++)
			assert_string_equal(describe_address(&index, cases[i].address),
					    cases[i].want);
	}
	assert_int_equal(index_kallsyms("0000000000000000 T _text\n", 99, &hidden, &err), -EPERM);
	assert_non_null(strstr(err.message, "CAP_SYSLOG"));
}

static const char *jit_name(struct pt_jit_map *map, uint64_t address)
{
	const struct pt_jit_function *function = pt_jit_map_find(map, address);
	return function ? function->name : "-";
}

static void test_jit_lines(void **state)
{
	static const struct {
		const char *name, *first, *second, *want; /* At 0x110. */
	} cases[] = {
		{ "plain", "100 20 LazyCompile:*f a.js:1\n", "", "LazyCompile:*f a.js:1" },
		{ "prefixed, with CRLF", "0x100 0x20 f\r\n", "", "f" },
		{ "past its end", "100 10 f\n", "", "-" },
		{ "half written", "100 20 f", "", "-" },
		{ "overridden", "100 20 old\n100 20 new\n", "", "new" },
		{ "overridden from below", "108 20 old\n", "100 20 new\n", "new" },
		{ "overridden in part", "100 20 old\n", "104 4 new\n", "-" },
		{ "between", "50 8 a\n200 8 c\n", "110 1 b\n", "b" },
		{ "after nonsense", "\nzz\n100\n100 20\n100 20 \n100 -1 x\n110 1 f\n", "", "f" },
		{ "size wraps", "100 ffffffffffffffff f\n", "", "-" },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		PT_SCOPED(pt_jit_map) map = { 0 };
		const char *last = strrchr(cases[i].first, '\n');

		assert_int_equal(pt_jit_map_add(&map, cases[i].first, strlen(cases[i].first)), 0);
		check_row(cases[i].name,
			  map.read_bytes == (size_t)(last ? last + 1 - cases[i].first : 0));
		assert_int_equal(pt_jit_map_add(&map, cases[i].second, strlen(cases[i].second)), 0);
		check_row(cases[i].name, pt_streq(jit_name(&map, 0x110), cases[i].want));
	}
}

static void test_jit_bound(void **state)
{
	static const char first[] = "10 8 wanted\n20 8 sampled\n30 8 other\n";
	const struct pt_jit_range sampled = { 0x20, 0x28 };
	PT_SCOPED(pt_jit_map) map = { 0 };
	char line[64];

	assert_int_equal(pt_jit_map_add(&map, first, strlen(first)), 0);
	assert_string_equal(jit_name(&map, 0x10), "wanted");
	for (int i = 1; i <= 2000; i++) {
		int size = snprintf(line, sizeof(line), "%x00 8 f%d\n", i, i);

		assert_int_equal(pt_jit_map_add(&map, line, size), 0);
		pt_jit_map_trim(&map, 4096, &sampled, 1);
		assert_in_range(map.bytes, 1, 4096);
	}
	assert_string_equal(jit_name(&map, 0x10), "wanted");
	assert_string_equal(jit_name(&map, 0x20), "sampled");
	assert_string_equal(jit_name(&map, 0x30), "-");
	assert_string_equal(jit_name(&map, 2000 << 8), "f2000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_demangling),
		cmocka_unit_test(test_long_names_are_demangled),
		cmocka_unit_test(test_functions),
		cmocka_unit_test(test_every_name_comes_back),
		cmocka_unit_test(test_damaged_index),
		cmocka_unit_test(test_unwind_table_goes_first),
		cmocka_unit_test(test_kallsyms),
		cmocka_unit_test(test_jit_lines),
		cmocka_unit_test(test_jit_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
