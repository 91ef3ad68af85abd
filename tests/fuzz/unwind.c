/* An unwind table, then a sample with any registers, stack, callchain and branches. */
#include "unwind/unwind.h"
#include "symbol/cfi.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_objects.h"

#define PID 5
#define CODE 0x400000

struct choices {
	uint8_t aarch64, call_graph, misc, impatient;
	uint8_t branch_depth, max_stack, regs_abi, call_stack;
	uint64_t regs_mask;
	uint16_t table_bytes, chain_depth, branch_count, hw_index;
};

static void map(struct pt_tasks *tasks, uint64_t start, const char *path)
{
	struct pt_sideband mmap = { .type = PERF_RECORD_MMAP2,
				    .misc = PERF_RECORD_MISC_USER,
				    .pid = PID,
				    .tid = PID,
				    .mmap = { .start = start, .length = CODE, .path = path } };

	require(pt_tasks_apply(tasks, &mmap) == 0);
}

static void unwind(struct pt_bytes table, const struct pt_source *source,
		   struct pt_unwind_input input)
{
	static struct pt_stack stack;
	static struct pt_edges edges;
	PT_AUTO(pt_objects) objects = fake_objects_new();
	PT_AUTO(pt_tasks) tasks = NULL;
	PT_AUTO(pt_unwinder) unwinder = NULL;

	objects->stalled = input.impatient ? "loading" : NULL;
	require(pt_tasks_new(objects, &tasks) == 0);
	require(pt_unwinder_new(objects, source, &unwinder) == 0);
	map(tasks, CODE, "program");
	map(tasks, 2 * CODE, "loading");
	map(tasks, 3 * CODE, "//anon");
	fake_object(objects, "program")->unwind_table = table;
	input.task = pt_tasks_find(tasks, PID, PID, 1);

	for (int pass = 0; pass < 2; pass++) { /* The second meets the caches and the stitcher. */
		require(pt_unwind_stack(unwinder, &input, &stack) == 0);
		require(stack.depth >= 1 && stack.depth <= PT_STACK_MAX_FRAMES);
		for (size_t i = 0; i < stack.depth; i++)
			require(pt_objects_at(objects, pt_frame_object(stack.frames[i]))->path);
		require(pt_unwind_edges(unwinder, &input, &edges) == 0);
		require(edges.count <= input.sample->branches.count);
	}
}

/* `*count` shrinks to what there is. */
static void *take_array(struct pt_bytes *input, size_t *count, size_t item_size)
{
	*count = pt_min(*count, input->size / item_size);
	return copy_of(take_bytes(input, *count * item_size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pt_bytes input = { data, size };
	struct choices choices = take(&input, struct choices);
	struct pt_source source = { .arch = choices.aarch64 ? PT_ARCH_AARCH64 : PT_ARCH_X86_64 };
	struct pt_event event = {
		.call_graph = choices.call_graph % (PT_CALL_GRAPH_LBR_STITCH + 1),
		.layout = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK,
			    .branch_sample_type = choices.call_stack ? PERF_SAMPLE_BRANCH_CALL_STACK
								     : PERF_SAMPLE_BRANCH_ANY,
			    .regs_user_mask = choices.regs_mask },
		.branch_caps = { .depth = choices.branch_depth, .hw_index_usable = true },
		.max_stack = choices.max_stack,
	};
	struct pt_sample sample = {
		.misc = choices.misc,
		.pid = PID,
		.tid = PID,
		.time_ns = 1,
		.ip = take(&input, uint64_t),
		.callchain.depth = choices.chain_depth,
		.branches = { .count = pt_min(choices.branch_count, PT_MAX_EDGES),
			      .has_hw_index = true,
			      .hw_index = choices.hw_index },
	};
	size_t table_bytes = choices.table_bytes, n_regs = __builtin_popcountll(choices.regs_mask);

	PT_AUTO_FREE uint8_t *table = take_array(&input, &table_bytes, 1);
	PT_AUTO_FREE uint64_t *regs = take_array(&input, &n_regs, sizeof(*regs));
	PT_AUTO_FREE uint64_t *ips = take_array(&input, &sample.callchain.depth, sizeof(*ips));
	PT_AUTO_FREE struct pt_branch *branches =
		take_array(&input, &sample.branches.count, sizeof(*branches));
	PT_AUTO_FREE uint8_t *stack = copy_of(input);

	if (n_regs == (size_t)__builtin_popcountll(choices.regs_mask) && choices.regs_abi)
		sample.regs_user = (struct pt_regs){ choices.regs_abi, regs };
	sample.callchain.ips = ips;
	sample.branches.entries = branches;
	sample.stack = (struct pt_bytes){ stack, input.size };
	unwind((struct pt_bytes){ table, table_bytes }, &source,
	       (struct pt_unwind_input){ .event = &event,
					 .layout = &event.layout,
					 .sample = &sample,
					 .impatient = choices.impatient });
	return 0;
}
