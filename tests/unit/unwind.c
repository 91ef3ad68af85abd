#include "unwind/unwind.h"
#include "fake_objects.h"
#include "symbol/cfi.h"
#include "unit.h"
#include "unwind/held.h"

#define PID 5
#define APP 0x400000
#define LIB 0x800000
#define JIT 0xa00000
#define KERNEL UINT64_C(0xffffffff00000000)
#define SP 0x7000

/* Frames are written as addresses, with 0 for one in an unknown object. */
#define LIST(...)                                                                       \
	{                                                                               \
		{ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t) \
	}
struct list {
	uint64_t items[16];
	size_t count;
};

/* The application has a function of each kind, 0x100 bytes long. */
enum {
	ROOT = APP,
	NO_RULE = APP + 0x100,
	BY_SP = APP + 0x200,
	BY_FP = APP + 0x300
};

static struct table {
	struct pt_cfi_header header;
	struct pt_cfi_rule rules[4];
	uint32_t offsets[5];
	uint16_t row_rules[5];
} table;

static const struct table x86_64_table = {
	{ PT_ARCH_X86_64, 0, 4, 5 },
	{ { PT_CFI_ROOT },
	  { PT_CFI_NONE },
	  { PT_CFI_PLAIN, 7, { PT_CFI_AT_CFA }, .cfa_offset = 16, .operands = { -8 } },
	  { PT_CFI_PLAIN,
	    6,
	    { PT_CFI_AT_CFA, PT_CFI_AT_CFA },
	    .cfa_offset = 16,
	    .operands = { -8, -16 } } },
	{ 0, 0x100, 0x200, 0x300, 0x400 },
	{ 0, 1, 2, 3, 1 },
};

static struct pt_objects *objects;
static struct pt_tasks *tasks;
static struct pt_unwinder *unwinder;
static struct pt_event event;
static struct pt_sample sample;
static struct pt_stack stack;
static struct pt_edges edges;

static void map(uint64_t time_ns, uint64_t start, const char *path)
{
	struct pt_sideband mmap = { .type = PERF_RECORD_MMAP2,
				    .misc = PERF_RECORD_MISC_USER,
				    .pid = PID,
				    .tid = PID,
				    .time_ns = time_ns,
				    .mmap = {
					    .start = start, .length = 2 * PT_MIB, .path = path } };

	assert_int_equal(pt_tasks_apply(tasks, &mmap), 0);
}

static int set_up_for(enum pt_arch arch)
{
	static struct pt_source source;

	source.arch = arch;
	objects = fake_objects_new();
	if (pt_tasks_new(objects, &tasks) < 0 || pt_unwinder_new(objects, &source, &unwinder) < 0)
		return -1;
	map(1, APP, "400000");
	map(1, LIB, "800000");
	map(1, JIT, "//anon");
	table = x86_64_table;
	fake_object(objects, "400000")->unwind_table =
		(struct pt_bytes){ (void *)&table, sizeof(table) };
	event = (struct pt_event){ .max_stack = 8, .layout.sample_type = PERF_SAMPLE_IP };
	sample = (struct pt_sample){
		.misc = PERF_RECORD_MISC_USER, .pid = PID, .tid = PID, .time_ns = 10
	};
	return 0;
}

static int set_up(void **state)
{
	return set_up_for(PT_ARCH_X86_64);
}

static int tear_down(void **state)
{
	pt_unwinder_free(unwinder);
	pt_tasks_free(tasks);
	pt_objects_free(objects);
	return 0;
}

static struct pt_unwind_input input(bool impatient)
{
	return (struct pt_unwind_input){ .event = &event,
					 .layout = &event.layout,
					 .sample = &sample,
					 .task = pt_tasks_find(tasks, sample.pid, sample.tid,
							       sample.time_ns),
					 .impatient = impatient };
}

static int unwind(bool impatient)
{
	struct pt_unwind_input in = input(impatient);
	return pt_unwind_stack(unwinder, &in, &stack);
}

static uint64_t address_of(pt_frame frame)
{
	if (pt_frame_object(frame) <= PT_OBJECT_ID_UNKNOWN)
		return 0;

	const struct pt_object *object = pt_objects_at(objects, pt_frame_object(frame));
	uint64_t start = object->kind == PT_OBJECT_ANON ? JIT : strtoull(object->path, NULL, 16);
	return start + pt_frame_offset(frame);
}

static bool stack_is(const struct list *want, bool truncated)
{
	bool same = stack.depth == want->count && stack.truncated == truncated;

	for (size_t i = 0; same && i < stack.depth; i++)
		same = address_of(stack.frames[i]) == want->items[i];
	for (size_t i = 0; !same && i < stack.depth; i++)
		print_message("got %" PRIx64 ", truncated %d\n", address_of(stack.frames[i]),
			      stack.truncated);
	return same;
}

#define IN_USER PERF_CONTEXT_USER
#define IN_KERNEL PERF_CONTEXT_KERNEL
#define FP PT_CALL_GRAPH_FP
#define AUTO PT_CALL_GRAPH_AUTO
#define LBR PT_CALL_GRAPH_LBR

static const struct stack_case {
	const char *name;
	enum pt_call_graph call_graph;
	uint64_t ip;
	struct list want;
	bool truncated;
	struct list chain, words, calls; /* `words` is the copy of the stack, from SP up. */
	uint64_t pc, fp;		 /* With no `pc` there are no registers. */
	uint16_t mode;			 /* By default, where the IP lies. */
	bool kernel_thread;
} stack_cases[] = {
	{ "no call graph", PT_CALL_GRAPH_NO, APP + 5, LIST(APP + 5) },
	{ "callers are inside their calls", FP, APP + 5, LIST(APP + 5, LIB + 8, 0, JIT + 1),
	  .chain = LIST(IN_USER, APP + 5, LIB + 9, 77, JIT + 2) },
	{ "kernel and user", FP, KERNEL + 5, LIST(KERNEL + 5, KERNEL + 8, LIB + 2, APP + 3),
	  .chain = LIST(IN_KERNEL, KERNEL + 5, KERNEL + 9, IN_USER, LIB + 2, APP + 4) },
	{ "no kernel part", FP, KERNEL + 5, LIST(KERNEL + 5, LIB + 2),
	  .chain = LIST(IN_USER, LIB + 2) },
	{ "skid into the kernel", FP, APP + 1, LIST(APP + 1, LIB + 1),
	  .chain = LIST(IN_KERNEL, KERNEL + 5, IN_USER, APP + 3, LIB + 2) },
	{ "hypervisor", FP, 1, LIST(0, 0, KERNEL + 5), .mode = PERF_RECORD_MISC_HYPERVISOR,
	  .chain = LIST(PERF_CONTEXT_HV, 1, 2, IN_KERNEL, KERNEL + 5) },
	{ "a guest's addresses are not the host's", FP, APP, LIST(0, 0),
	  .mode = PERF_RECORD_MISC_GUEST_USER,
	  .chain = LIST(PERF_CONTEXT_GUEST, PERF_CONTEXT_GUEST_USER, APP, APP + 9) },
	{ "at the depth limit", FP, APP, LIST(APP, 0, 0, 0, 0, 0, 0, 0), true,
	  .chain = LIST(IN_USER, APP, 1, 2, 3, 4, 5, 6, 7) },
	{ "ends on a marker", FP, KERNEL, LIST(KERNEL), true,
	  .chain = LIST(IN_KERNEL, KERNEL, IN_USER) },

	{ "by table", AUTO, BY_SP, LIST(BY_SP, BY_FP + 1, ROOT + 1), .pc = BY_SP, .fp = SP + 24,
	  .words = LIST(0, BY_FP + 2, 0, 0, ROOT + 2) },
	{ "from the kernel", AUTO, KERNEL, LIST(KERNEL, BY_SP, ROOT + 1), .pc = BY_SP,
	  .chain = LIST(IN_KERNEL, KERNEL), .words = LIST(0, ROOT + 2) },
	{ "a kernel thread", AUTO, KERNEL, LIST(KERNEL, KERNEL + 1),
	  .chain = LIST(IN_KERNEL, KERNEL, KERNEL + 2), .kernel_thread = true },
	{ "a process without registers", AUTO, KERNEL, LIST(KERNEL), true,
	  .chain = LIST(IN_KERNEL, KERNEL) },
	{ "the copy ends", AUTO, BY_SP, LIST(BY_SP, BY_SP + 1), true, .pc = BY_SP,
	  .words = LIST(0, BY_SP + 2, 0) },
	{ "a return address in no mapping", AUTO, BY_SP, LIST(BY_SP), true, .pc = BY_SP,
	  .words = LIST(0, 77, 0, ROOT + 2) },
	{ "through JIT code and back", AUTO, BY_SP,
	  LIST(BY_SP, JIT + 1, NO_RULE + 1, BY_SP + 1, ROOT + 1), .pc = BY_SP, .fp = SP + 16,
	  .words = LIST(0, JIT + 2, SP + 32, NO_RULE + 2, 0, BY_SP + 2, 0, ROOT + 2) },
	{ "a frame pointer to a function pointer", AUTO, JIT, LIST(JIT), true, .pc = JIT, .fp = SP,
	  .words = LIST(0, BY_SP + 2, 0, 77) },
	{ "frame pointers in a circle", AUTO, JIT, LIST(JIT), true, .pc = JIT, .fp = SP,
	  .words = LIST(SP + 16, JIT + 2, SP, JIT + 2) },
	{ "a null frame pointer proves nothing", AUTO, JIT, LIST(JIT), true, .pc = JIT,
	  .words = LIST(0, ROOT + 2) },
	{ "the kernel's chain carries on", AUTO, BY_FP, LIST(BY_FP, JIT + 1, BY_FP + 1, ROOT + 1),
	  .pc = BY_FP, .fp = SP, .words = LIST(SP + 64, JIT + 2),
	  .chain = LIST(IN_USER, BY_FP, JIT + 2, BY_FP + 2, ROOT + 2) },
	{ "the kernel's chain would skip a caller", AUTO, BY_FP, LIST(BY_FP, BY_FP + 1, BY_SP + 1),
	  true, .pc = BY_FP, .fp = SP, .words = LIST(SP + 64, BY_FP + 2),
	  .chain = LIST(IN_USER, BY_FP, BY_FP + 2, BY_SP + 2, ROOT + 2) },

	{ "LBR to the root", LBR, LIB + 7, LIST(LIB + 7, BY_SP, ROOT), .calls = LIST(BY_SP, ROOT) },
	{ "LBR short of the root", LBR, LIB + 7, LIST(LIB + 7, BY_SP), true, .calls = LIST(BY_SP) },
	{ "LBR under the kernel", LBR, KERNEL, LIST(KERNEL, KERNEL + 1, LIB + 7, ROOT),
	  .calls = LIST(ROOT),
	  .chain = LIST(IN_KERNEL, KERNEL, KERNEL + 2, IN_USER, LIB + 7, LIB + 99) },
	{ "LBR without a user callchain", LBR, KERNEL, LIST(KERNEL, LIB, ROOT), .calls = LIST(ROOT),
	  .chain = LIST(IN_KERNEL, KERNEL) },
	{ "LBR left over in a kernel thread", LBR, KERNEL, LIST(KERNEL), .calls = LIST(BY_SP),
	  .chain = LIST(IN_KERNEL, KERNEL), .kernel_thread = true },
};

static void test_stacks(void **state)
{
	event.layout.regs_user_mask = 7 << 6; /* BP, SP and IP. */
	for (const struct stack_case *row = stack_cases; row < stack_cases + PT_COUNT(stack_cases);
	     row++) {
		uint16_t mode = row->ip >= KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
		const uint64_t registers[] = { row->fp, SP, row->pc };
		struct pt_branch calls[PT_COUNT(row->calls.items)];

		for (size_t i = 0; i < row->calls.count; i++)
			calls[i] = (struct pt_branch){ row->calls.items[i], LIB };
		event.call_graph = row->call_graph;
		sample.misc = row->mode ? row->mode : mode;
		sample.pid = sample.tid = row->kernel_thread ? 2 : PID;
		sample.ip = row->ip;
		sample.callchain = (struct pt_chain){ row->chain.items, row->chain.count };
		sample.stack =
			(struct pt_bytes){ (const void *)row->words.items, 8 * row->words.count };
		sample.regs_user =
			(struct pt_regs){ row->pc ? PERF_SAMPLE_REGS_ABI_64 : 0, registers };
		sample.branches = (struct pt_branch_stack){ calls, row->calls.count };
		check_row(row->name, unwind(false) == 0 && stack_is(&row->want, row->truncated));
	}
}

static void test_stitching_needs_a_usable_index(void **state)
{
	const struct pt_branch shallow[] = { { BY_SP, LIB }, { ROOT, BY_SP } };
	const struct pt_branch deep[] = { { LIB + 1, JIT }, { BY_SP, LIB } };

	event.call_graph = PT_CALL_GRAPH_LBR_STITCH;
	sample.ip = JIT;
	for (int usable = 0; usable < 2; usable++) {
		event.branch_caps =
			(struct pt_branch_caps){ .depth = 2, .hw_index_usable = usable };
		sample.branches = (struct pt_branch_stack){ shallow, 2, true, 1 };
		assert_int_equal(unwind(false), 0);
		sample.branches = (struct pt_branch_stack){ deep, 2, true, 0 };
		assert_int_equal(unwind(false), 0);
		assert_true(stack_is(&(struct list){ { JIT, LIB + 1, BY_SP, ROOT }, 3 + usable },
				     !usable));
	}
}

/* A signed return address, a caller of JIT code whose stack pointer is unknown, a signal frame. */
static void test_aarch64(void **state)
{
	enum {
		SIGRETURN = APP + 0x400,
		SAVED = 6 + 312 / 8
	};
	const uint64_t signature = UINT64_C(0x2a) << 48;
	uint64_t registers[33] = { [29] = SP, [30] = JIT + 4, [31] = SP, [32] = BY_SP };
	uint64_t words[SAVED + 33] = { SP + 16,
				       BY_FP + 4,
				       0,
				       SIGRETURN | signature,
				       [SAVED + 30] = ROOT + 4,
				       [SAVED + 31] = SP + 0x1000,
				       [SAVED + 32] = BY_SP + 8 };

	assert_int_equal(set_up_for(PT_ARCH_AARCH64), 0);
	table = (struct table){
		{ PT_ARCH_AARCH64, 0, 4, 5 },
		{ { PT_CFI_ROOT },
		  { PT_CFI_PLAIN, 31, { PT_CFI_IN_REGISTER }, .operands = { 30 } },
		  { PT_CFI_PLAIN,
		    31,
		    { PT_CFI_AT_CFA, PT_CFI_AT_CFA },
		    .cfa_offset = 32,
		    .operands = { -24, -32 } },
		  { PT_CFI_SIGNAL } },
		{ 0, 0x200, 0x300, 0x3ff, 0x408 },
		{ 0, 1, 2, 3, 0 },
	};
	event.call_graph = AUTO;
	event.layout.regs_user_mask = (UINT64_C(1) << 33) - 1;
	sample.ip = BY_SP;
	sample.regs_user = (struct pt_regs){ PERF_SAMPLE_REGS_ABI_64, registers };
	sample.stack = (struct pt_bytes){ (const void *)words, sizeof(words) };
	assert_int_equal(unwind(false), 0);
	assert_true(stack_is(
		&(struct list)LIST(BY_SP, JIT + 3, BY_FP + 3, SIGRETURN, BY_SP + 8, ROOT + 3),
		false));
}

/* Whatever the indexer wrote, the walk ends and reads nothing but the table and the sample. */
static void test_damaged_tables(void **state)
{
	uint64_t seed = test_seed(), words[32], registers[3] = { SP + 64, SP, BY_SP };
	size_t deepest = 0;

	event.call_graph = AUTO;
	event.layout.regs_user_mask = 7 << 6;
	sample.ip = BY_SP;
	sample.regs_user = (struct pt_regs){ PERF_SAMPLE_REGS_ABI_64, registers };
	sample.stack = (struct pt_bytes){ (const void *)words, sizeof(words) };
	for (int round = 0; round < 20000; round++) {
		table = x86_64_table;
		for (int i = 0; i < 4; i++)
			((uint8_t *)&table)[test_random(&seed) % sizeof(table)] =
				test_random(&seed) % (i % 2 ? 256 : 6);
		for (size_t i = 0; i < PT_COUNT(words); i++)
			words[i] = i % 2 ? APP + test_random(&seed) % 0x400
					 : SP + test_random(&seed) % 256;
		assert_int_equal(unwind(false), 0);
		assert_in_range(stack.depth, 1, PT_STACK_MAX_FRAMES);
		deepest = pt_max(deepest, stack.depth);
	}
	assert_true(deepest > 4);
}

static void test_waiting_for_an_object(void **state)
{
	const uint64_t chain[] = { IN_USER, APP, LIB + 2, LIB + 3, JIT + 2, JIT + 3 };

	event.call_graph = FP;
	sample.ip = APP;
	sample.callchain = (struct pt_chain){ chain, PT_COUNT(chain) };
	objects->stalled = "800000";
	assert_int_equal(unwind(false), -EAGAIN);
	assert_int_equal(objects->loads, 3); /* All were asked for at once. */
	assert_int_equal(unwind(true), 0);
	assert_true(stack_is(&(struct list)LIST(APP, LIB + 1), true));

	objects->stalled = NULL;
	assert_int_equal(unwind(false), 0);
	objects->loads = 0;
	assert_int_equal(unwind(false), 0);
	assert_true(stack_is(&(struct list)LIST(APP, LIB + 1, LIB + 2, JIT + 1, JIT + 2), false));
	assert_int_equal(objects->loads, 1); /* Only the JIT's memory, every time. */
}

static void test_cached_regions_follow_time(void **state)
{
	const uint64_t times[] = { 25, 15, 35, 25, 15 }, want[] = { LIB, 0, APP, LIB, 0 };

	map(20, 0x1000000, "800000");
	map(30, 0x1000000, "400000");
	sample.ip = 0x1000000;
	for (size_t i = 0; i < PT_COUNT(times); i++) {
		sample.time_ns = times[i];
		assert_int_equal(unwind(false), 0);
		assert_int_equal(address_of(stack.frames[0]), want[i]);
	}
}

#define ANY PERF_SAMPLE_BRANCH_ANY
#define USER PERF_SAMPLE_BRANCH_USER
#define WRONG_PATH (PT_BRANCH_SPEC_WRONG_PATH << 24)

/* The newest entry is from APP + 0x50, and the oldest goes to `to`. */
static const struct edge_case {
	const char *name;
	uint64_t type, to;
	size_t count; /* Of edges. */
	bool run;     /* From the oldest. */
	struct list between;
} edge_cases[] = {
	{ "a run", ANY | USER, APP + 0x10, 2, true },
	{ "a run of one instruction", ANY | USER, APP + 0x50, 2, true },
	{ "backwards", ANY | USER, APP + 0x51, 2 },
	{ "from another object", ANY | USER, APP - 1, 2 },
	{ "only calls", PERF_SAMPLE_BRANCH_ANY_CALL | USER, APP + 0x10, 2 },
	{ "a call stack", PERF_SAMPLE_BRANCH_CALL_STACK | USER, APP + 0x10, 0 },
	{ "an empty slot", ANY | USER, APP + 0x10, 2, .between = LIST(0, 0, 0) },
	{ "the wrong path", ANY | USER, APP + 0x10, 2,
	  .between = LIST(APP + 0x20, APP + 0x30, WRONG_PATH) },
	{ "out of the kernel, user only", ANY | USER, APP + 0x10, 2,
	  .between = LIST(KERNEL, APP + 0x30, 0) },
	{ "into the kernel, user only", ANY | USER, APP + 0x10, 2,
	  .between = LIST(APP + 0x20, KERNEL, 0) },
	{ "into the kernel", ANY | USER | PERF_SAMPLE_BRANCH_KERNEL, APP + 0x10, 3, true,
	  LIST(APP + 0x20, KERNEL, 7 << 4) },
};

static void test_edges(void **state)
{
	event.layout.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	for (const struct edge_case *row = edge_cases; row < edge_cases + PT_COUNT(edge_cases);
	     row++) {
		struct pt_branch entries[3] = { { APP + 0x50, LIB, 7 << 4 } };
		struct pt_unwind_input in = input(false);
		size_t count = row->between.count ? 3 : 2;

		memcpy(&entries[1], row->between.items, sizeof(entries[1]));
		entries[count - 1] = (struct pt_branch){ LIB + 9, row->to, 3 << 4 | 1 };
		event.layout.branch_sample_type = row->type;
		sample.branches = (struct pt_branch_stack){ entries, count };
		check_row(row->name, pt_unwind_edges(unwinder, &in, &edges) == 0);
		check_row(row->name, edges.count == row->count && edges.mispredicted == 1);
		check_row(row->name, edges.has_cycles && edges.has_prediction);
		if (!edges.count)
			continue;

		const struct pt_edge *oldest = &edges.edges[edges.count - 1];
		check_row(row->name, edges.edges[0].next == PT_NO_FRAME);
		check_row(row->name, address_of(oldest->from) == LIB + 9 && oldest->mispredicted);
		check_row(row->name, oldest->next == (row->run ? oldest[-1].from : PT_NO_FRAME));
		check_row(row->name,
			  oldest->cycles == 3 && oldest->run_cycles == (row->run ? 7 : 0));
	}
}

static void test_runs_are_bounded(void **state)
{
	static const struct {
		uint64_t start, end;
		bool run;
	} runs[] = {
		{ APP, APP + PT_MIB, true }, { APP, APP + PT_MIB + 1 }, { 77, 77 }, { JIT - 1, JIT }
	};

	event.layout = (struct pt_layout){ PERF_SAMPLE_BRANCH_STACK, .branch_sample_type = ANY };
	for (size_t i = 0; i < PT_COUNT(runs); i++) {
		const struct pt_branch entries[] = { { runs[i].end, LIB }, { LIB, runs[i].start } };
		struct pt_unwind_input in = input(false);

		sample.branches = (struct pt_branch_stack){ entries, 2 };
		assert_int_equal(pt_unwind_edges(unwinder, &in, &edges), 0);
		assert_int_equal(edges.edges[1].next != PT_NO_FRAME, runs[i].run);
	}
}

#define HELD_SAMPLES 300
#define COPY_WORDS 4096

struct holding {
	uint64_t memory[2 * COPY_WORDS];
	uint32_t blocked_tid;
	size_t offers, taken;
};

/* Two threads take turns. Their tops move about, and hold the sample's number. */
static struct pt_sample nth_sample(struct holding *holding, uint64_t n, uint64_t *sp,
				   uint64_t copy[COPY_WORDS])
{
	size_t top = n * 37 % 500;

	*sp = SP + 8 * top;
	memcpy(copy, holding->memory + top, 8 * COPY_WORDS);
	copy[0] = n;
	return (struct pt_sample){ .pid = PID,
				   .tid = PID + n % 2,
				   .time_ns = n,
				   .regs_user = { PERF_SAMPLE_REGS_ABI_64, sp },
				   .stack = { (const void *)copy, 8 * COPY_WORDS } };
}

static int take_held(void *context, uint32_t event_id, const struct pt_layout *layout,
		     const struct pt_sample *got)
{
	struct holding *holding = context;
	uint64_t sp, copy[COPY_WORDS];
	struct pt_sample want = nth_sample(holding, got->time_ns, &sp, copy);

	assert_true(got->tid == want.tid && got->regs_user.values[0] == sp);
	assert_int_equal(got->stack.size, sizeof(copy));
	assert_true(memcmp(got->stack.data, copy, sizeof(copy)) == 0);
	holding->offers++;
	if (got->tid == holding->blocked_tid)
		return -EAGAIN;
	holding->taken++;
	return 0;
}

static void test_held_stacks_share_their_memory(void **state)
{
	const struct pt_layout layout = { PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
					  .regs_user_mask = 1 << 7 };
	struct holding holding = { .blocked_tid = PID };
	uint64_t seed = 1, sp, copy[COPY_WORDS];
	PT_SCOPED(pt_held) held = { 0 };

	for (size_t i = 0; i < PT_COUNT(holding.memory); i++)
		holding.memory[i] = test_random(&seed);
	for (int n = 0; n < HELD_SAMPLES; n++) {
		struct pt_sample next = nth_sample(&holding, n, &sp, copy);

		assert_int_equal(pt_held_add(&held, PT_ARCH_X86_64, 0, &layout, &next), 0);
	}
	assert_in_range(pt_held_bytes(&held), sizeof(copy), HELD_SAMPLES * sizeof(copy) / 10);

	assert_int_equal(pt_held_offer(&held, take_held, &holding), 0);
	assert_int_equal(holding.taken, HELD_SAMPLES / 2);
	assert_int_equal(holding.offers, HELD_SAMPLES / 2 + 1);
	holding.blocked_tid = 0;
	assert_int_equal(pt_held_offer(&held, take_held, &holding), 0);
	assert_int_equal(holding.taken, HELD_SAMPLES);
	assert_int_equal(pt_held_bytes(&held), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_stacks),
		TEST(test_stitching_needs_a_usable_index),
		cmocka_unit_test_teardown(test_aarch64, tear_down),
		TEST(test_damaged_tables),
		TEST(test_waiting_for_an_object),
		TEST(test_cached_regions_follow_time),
		cmocka_unit_test(test_held_stacks_share_their_memory),
		TEST(test_edges),
		TEST(test_runs_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
