#include <sys/mman.h>

#include "softlbr/decode.h"
#include "softlbr/emulator.h"
#include "softlbr/maps.h"
#include "softlbr/pace.h"
#include "unit.h"

/* The target: a page of code, two of data, and one that is read-only. */
enum {
	CODE = 0x1000,
	DATA = 0x2000,
	CONSTANTS = 0x4000,
	END = 0x5000,
	STACK = 0x3800
};

static uint8_t image[END];

static int fetch(void *context, uint64_t address, uint8_t *ret)
{
	if (address < CODE || address >= END)
		return 0;
	memcpy(ret, image + address, PT_PAGE_BYTES);
	return PROT_READ | (address == CODE ? PROT_EXEC : address < CONSTANTS ? PROT_WRITE : 0);
}

/* Each data word starts as its own address. */
static void load(const char *hex, struct pt_cpu *cpu)
{
	uint8_t *code = memset(image + CODE, 0xcc, PT_PAGE_BYTES);

	for (char *end; *hex; hex = end)
		*code++ = strtoul(hex, &end, 16);
	for (uint64_t at = DATA; at < END; at += 8)
		memcpy(image + at, &at, 8);
	*cpu = (struct pt_cpu){ .ip = CODE, .fs_base = DATA + 0x100, .xsave[24] = 0x80, 0x1f };
	cpu->gpr[PT_RSP] = STACK;
	cpu->gpr[PT_RSI] = DATA;
	cpu->gpr[PT_RDI] = DATA + 0x200;
}

static struct pt_run run(struct pt_emulator *emulator, struct pt_cpu *cpu, size_t depth)
{
	static const struct pt_pager pager = { .fetch = fetch, .space = 1 };
	struct pt_run result;

	pt_emulator_run(emulator, cpu, &pager, depth, &result);
	return result;
}

#define SYSCALL " 0f 05"

static const struct {
	const char *name, *code;
	enum pt_run_end end;
	size_t branches;
	uint64_t rax;
	enum {
		ANY,
		AVX2,
		AVX512
	} needs;
} programs[] = {
	{ "counted loop", "b1 05 ff c0 ff c9 75 fa" SYSCALL, PT_RUN_SYSCALL, 4, 5 },
	{ "endless loop", "ff c0 eb fc", PT_RUN_FULL, 16, 16 },
	{ "signed and unsigned", "83 f8 ff 7c 02 b0 01 73 02 b4 01" SYSCALL, PT_RUN_SYSCALL, 0,
	  0x101 },
	{ "call and return", "e8 02 00 00 00" SYSCALL " 48 8b 04 24 c3", PT_RUN_SYSCALL, 2,
	  0x1005 },
	{ "return that pops", "50 e8 05 00 00 00 48 89 e0" SYSCALL " c2 08 00", PT_RUN_SYSCALL, 2,
	  STACK },
	{ "frame", "55 48 89 e5 48 83 ec 40 c9 48 89 e0" SYSCALL, PT_RUN_SYSCALL, 0, STACK },
	{ "push and pop memory", "ff 76 08 8f 07 48 8b 07" SYSCALL, PT_RUN_SYSCALL, 0, DATA + 8 },
	{ "push a negative", "6a ff 58" SYSCALL, PT_RUN_SYSCALL, 0, UINT64_MAX },
	{ "rip-relative with an immediate", "c7 05 f6 0f 00 00 07 00 00 00 8b 06" SYSCALL,
	  PT_RUN_SYSCALL, 0, 7 },
	{ "thread-local", "64 48 8b 04 25 28 00 00 00" SYSCALL, PT_RUN_SYSCALL, 0, DATA + 0x128 },
	{ "high byte", "8a 66 01" SYSCALL, PT_RUN_SYSCALL, 0, 0x2000 },
	{ "short address", "48 0f ba ee 28 67 8b 46 08" SYSCALL, PT_RUN_SYSCALL, 0, DATA + 8 },
	{ "store across pages", "48 89 b6 fc 0f 00 00 48 8b 86 fc 0f 00 00" SYSCALL, PT_RUN_SYSCALL,
	  0, DATA },
	{ "locked exchange", "48 89 f0 f0 48 0f b1 3e 48 8b 06" SYSCALL, PT_RUN_SYSCALL, 0,
	  DATA + 0x200 },
	{ "copy", "b1 30 f3 48 a5 48 8b 47 f8" SYSCALL, PT_RUN_SYSCALL, 0, DATA + 0x178 },
	{ "overlapping copy", "48 8d 7e 08 b1 40 f3 a4 48 8b 47 f8" SYSCALL, PT_RUN_SYSCALL, 0,
	  DATA },
	{ "fill backwards", "fd b0 11 b1 04 f3 aa fc 8b 47 01" SYSCALL, PT_RUN_SYSCALL, 0,
	  0x11111111 },
	{ "sse", "b0 09 f2 0f 2a c0 f2 0f 51 c0 f2 0f 2c c0" SYSCALL, PT_RUN_SYSCALL, 0, 3 },
	{ "x87", "df 2e d8 c0 df 3f 48 8b 07" SYSCALL, PT_RUN_SYSCALL, 0, 2 * DATA },
	{ "avx2 mask", "c5 fd 74 0e c5 fd d7 c1 c5 f8 77" SYSCALL, PT_RUN_SYSCALL, 0, 0xfcfcfcfd,
	  AVX2 },
	{ "avx-512 scaled displacement", "62 e1 fe 48 6f 46 01 62 e1 fd 08 7e c0" SYSCALL,
	  PT_RUN_SYSCALL, 0, DATA + 64, AVX512 },
	{ "gather",
	  "c5 fe 6f 0e c5 ed 76 d2 c4 e2 ed 91 04 0d 08 00 00 00 c5 fe 7f 07 48 8b 47 18" SYSCALL,
	  PT_RUN_SYSCALL, 0, DATA + 32, AVX2 },
	{ "scatter",
	  "62 f1 fe 48 6f 0e c5 f4 46 c9 62 f2 fd 49 a1 0c 0d 00 02 00 00 48 8b 47 38" SYSCALL,
	  PT_RUN_SYSCALL, 0, DATA + 56, AVX512 },
	{ "division by zero", "b0 01 f7 f1", PT_RUN_INSTRUCTION, 0, 1 },
	{ "fault without a stack", "31 e4 f7 f1", PT_RUN_INSTRUCTION },
	{ "reserved control bits", "c7 06 ff ff ff ff 0f ae 16", PT_RUN_INSTRUCTION },
	{ "null pointer", "48 8b 00", PT_RUN_MEMORY },
	{ "store to a constant", "89 86 00 20 00 00", PT_RUN_MEMORY },
	{ "jump into data", "ff e6", PT_RUN_MEMORY, 1 },
	{ "long fill", "b1 ff 48 89 f7 fd 48 81 c7 00 1f 00 00 b5 1e f3 aa", PT_RUN_TOO_LONG },
};

/* Made within a test, as cmocka sets its own handlers for faults before each. */
static struct pt_emulator *new_emulator(void)
{
	struct pt_emulator *emulator = NULL;

	assert_int_equal(pt_emulator_new(&emulator, NULL), 0);
	return emulator;
}

static void programs_run_as_on_a_cpu(void **state)
{
	PT_AUTO(pt_emulator) emulator = new_emulator();

	for (size_t i = 0; i < PT_COUNT(programs); i++) {
		__auto_type row = &programs[i];
		struct pt_cpu cpu;

		if ((row->needs == AVX2 && !__builtin_cpu_supports("avx2")) ||
		    (row->needs == AVX512 && !__builtin_cpu_supports("avx512dq")))
			continue;
		load(row->code, &cpu);

		struct pt_run result = run(emulator, &cpu, 16);
		check_row(row->name, result.end == row->end);
		check_row(row->name, result.count == row->branches);
		check_row(row->name, cpu.gpr[PT_RAX] == row->rax);
	}
}

static void branches_come_newest_first(void **state)
{
	PT_AUTO(pt_emulator) emulator = new_emulator();
	struct pt_cpu cpu;

	load("e8 02 00 00 00" SYSCALL " c3", &cpu);

	struct pt_run result = run(emulator, &cpu, 16);
	assert_int_equal(result.branches[0].from, CODE + 7);
	assert_int_equal(result.branches[0].to, CODE + 5);
	assert_int_equal(pt_branch_type(&result.branches[0]), PERF_BR_RET);
	assert_int_equal(pt_branch_type(&result.branches[1]), PERF_BR_CALL);
	assert_false(pt_branch_has_prediction(&result.branches[0]));
}

/* Each would touch our own memory or state, or gives what cannot be foretold. */
static void some_instructions_never_run(void **state)
{
	static const struct {
		const char *name, *code;
	} rows[] = {
		{ "int 0x80", "cd 80" },
		{ "sysenter", "0f 34" },
		{ "popf", "9d" },
		{ "bts by register", "48 0f ab 06" },
		{ "xlat", "d7" },
		{ "maskmovdqu", "66 0f f7 c1" },
		{ "movdir64b", "66 0f 38 f8 3e" },
		{ "clzero", "0f 01 fc" },
		{ "absolute store", "48 a3 00 20 00 00 00 00 00 00" },
		{ "load of a segment", "8e e0" },
		{ "wrfsbase", "f3 48 0f ae d0" },
		{ "wrpkru", "0f 01 ef" },
		{ "fxsave", "0f ae 06" },
		{ "xrstor", "0f ae 2e" },
		{ "far jump", "48 ff 2e" },
		{ "far return", "48 cb" },
		{ "iret", "48 cf" },
		{ "xbegin", "c7 f8 00 00 00 00" },
		{ "enter", "c8 10 00 00" },
		{ "in", "ec" },
		{ "rdtsc", "0f 31" },
		{ "rdrand", "0f c7 f0" },
		{ "cpuid", "0f a2" },
		{ "vmmcall", "0f 01 d9" },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		struct pt_snippet snippet;
		struct pt_cpu cpu;
		struct pt_op op;

		load(rows[i].code, &cpu);
		pt_op_decode(CODE, image + CODE, PT_INSTRUCTION_MAX_BYTES, &op, &snippet);
		check_row(rows[i].name, op.length && op.kind == PT_OP_UNKNOWN);
	}
}

/* The registers point at a canary of ours, which the target does not have. */
static void random_code_stays_confined(void **state)
{
	PT_AUTO(pt_emulator) emulator = new_emulator();
	static const char *const starts[] = { "",   "0f",	"66 0f",    "f3 0f",
					      "48", "66 0f 38", "66 0f 3a", "c4",
					      "c5", "62",	"64 67" };
	static uint8_t canary[3 * PT_PAGE_BYTES];
	uint64_t seed = test_seed();
	size_t completed = 0;

	for (size_t i = 0; i < 30000; i++) {
		const char *start = starts[i % PT_COUNT(starts)];
		struct pt_cpu cpu;

		load(start, &cpu);
		for (size_t at = (strlen(start) + 1) / 3; at < 16; at++)
			image[CODE + at] = test_random(&seed);
		for (size_t reg = 0; reg < PT_GPRS; reg++)
			cpu.gpr[reg] = test_random(&seed) % 2 ? DATA + reg * 64
							      : (uintptr_t)canary + PT_PAGE_BYTES;
		run(emulator, &cpu, 4);
		completed += cpu.ip != CODE;
	}
	assert_true(completed > 5000);
	for (size_t at = 0; at < sizeof(canary); at++)
		assert_int_equal(canary[at], 0);
}

static void only_some_mappings_need_a_new_list(void **state)
{
	static struct pt_region regions[] = {
		{ { .start = 0x1000,
		    .length = 0x1000,
		    .prot = PROT_READ | PROT_EXEC,
		    .inode = 7 } },
		{ { .start = 0x2000, .length = 0x1000, .prot = PROT_READ | PROT_WRITE } },
		{ { .start = 0x5000, .length = 0x1000, .prot = PROT_READ } },
	};
	static const struct {
		const char *name;
		struct pt_mmap added;
		bool survives;
	} rows[] = {
		{ "heap grows", { 0x2000, 0x3000, .prot = PROT_READ | PROT_WRITE }, true },
		{ "reserved", { 0x9000, 0x1000, .prot = PROT_NONE }, true },
		{ "file or device",
		  { 0x9000, 0x1000, .inode = 9, .prot = PROT_READ | PROT_WRITE } },
		{ "new code", { 0x9000, 0x1000, .prot = PROT_READ | PROT_EXEC } },
		{ "over code", { 0x1000, 0x1000, .prot = PROT_READ | PROT_WRITE } },
		{ "over constants", { 0x2000, 0x4000, .prot = PROT_READ | PROT_WRITE } },
	};
	const struct pt_maps maps = { .regions = { regions, PT_COUNT(regions) } };

	for (size_t i = 0; i < PT_COUNT(rows); i++)
		check_row(rows[i].name, pt_maps_survive(&maps, &rows[i].added) == rows[i].survives);
}

static void stops_keep_to_the_budget_and_favour_no_thread(void **state)
{
	static const uint64_t stop_us[] = { 120, 160, 320, 400, 3000 };

	for (size_t i = 0; i < PT_COUNT(stop_us); i++) {
		uint64_t stops[2] = {}, ticks = 1000000;
		struct pt_pace pace;

		pt_pace_init(&pace, 0.02, test_seed());
		for (uint64_t tick = 0; tick < ticks; tick++) {
			if (pt_pace_tick(&pace)) {
				pt_pace_spend(&pace, stop_us[i] * PT_NS_PER_US);
				stops[tick % 2]++;
			}
		}

		uint64_t all = stops[0] + stops[1], budget_ns = ticks * pace.tick_ns / 50;
		assert_in_range(all * stop_us[i] * PT_NS_PER_US, budget_ns * 3 / 4, budget_ns);
		assert_in_range(stops[0], all * 48 / 100, all * 52 / 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(programs_run_as_on_a_cpu),
		cmocka_unit_test(branches_come_newest_first),
		cmocka_unit_test(some_instructions_never_run),
		cmocka_unit_test(random_code_stays_confined),
		cmocka_unit_test(only_some_mappings_need_a_new_list),
		cmocka_unit_test(stops_keep_to_the_budget_and_favour_no_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
