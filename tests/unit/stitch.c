/* Stitching against a model of the LBR ring, run by programs whose true stacks are known. */
#include "unwind/stitch.h"
#include "unit.h"

#define RING 32
#define MAX_DEPTH 120
#define SAMPLES 20000

struct machine {
	struct pt_branch stack[MAX_DEPTH]; /* The truth, outermost first. */
	size_t depth;
	struct pt_branch ring[RING];
	uint64_t top;
};

static void call(struct machine *machine, uint64_t site)
{
	struct pt_branch branch = { .from = site, .to = site + 0x1000000 };

	machine->top = (machine->top + 1) % RING;
	machine->ring[machine->top] = machine->stack[machine->depth++] = branch;
}

static void unwind_to(struct machine *machine, size_t depth)
{
	for (; machine->depth > depth; machine->depth--) {
		machine->ring[machine->top] = (struct pt_branch){ 0 };
		machine->top = (machine->top + RING - 1) % RING;
	}
}

/* As the kernel reads the ring: from the top down to the first empty slot. */
static const struct pt_stitched *sample(struct pt_stitcher *stitcher, const struct machine *machine,
					uint32_t tid)
{
	struct pt_branch entries[RING];
	struct pt_branch_stack branches = { entries, 0, true, machine->top };

	while (branches.count < RING &&
	       machine->ring[(machine->top + RING - branches.count) % RING].from) {
		entries[branches.count] =
			machine->ring[(machine->top + RING - branches.count) % RING];
		branches.count++;
	}
	return pt_stitch(stitcher, 1, tid, 0, &branches, RING);
}

static bool is_true(const struct pt_stitched *got, const struct machine *machine)
{
	for (size_t i = 0; i < got->count; i++)
		if (i >= machine->depth ||
		    got->calls[i].from != machine->stack[machine->depth - 1 - i].from)
			return false;
	return true;
}

static void test_a_descent_is_followed_to_the_bottom(void **state)
{
	PT_AUTO_FREE struct pt_stitcher *stitcher = calloc(1, sizeof(*stitcher));
	struct machine machine = { 0 };

	while (machine.depth < MAX_DEPTH) {
		for (int i = 0; i < 20; i++)
			call(&machine, 1 + machine.depth);
		for (int again = 0; again < 2; again++) { /* A sample that waited comes twice. */
			const struct pt_stitched *got = sample(stitcher, &machine, 7);

			assert_int_equal(got->count, machine.depth);
			assert_true(is_true(got, &machine));
		}
	}
	assert_int_equal(sample(stitcher, &machine, 7 + PT_STITCH_THREADS)->count, RING);
}

/* Between samples, a program returns from up to `stride` calls and makes up to as many. Each call
 * is one of `fan_out` from its caller, among `functions` in all, or from a tree if that is 0. */
static const struct program {
	const char *name;
	size_t stride, fan_out, functions;
	unsigned min_stitched_percent, max_wrong_percent;
} programs[] = {
	{ "a tree: each function has one caller", 8, 3, 0, 50, 0 },
	{ "a thousand shared functions, short strides", 8, 3, 1000, 50, 0 },
	{ "a thousand shared functions, long strides", 64, 3, 1000, 10, 1 },
	{ "ten recursive functions, short strides", 8, 3, 10, 50, 0 },
	{ "ten recursive functions, long strides", 64, 3, 10, 10, 21 },
};

static void wander(struct machine *machine, const struct program *program, uint64_t *seed)
{
	size_t returns = test_random(seed) % (program->stride + 1);

	unwind_to(machine, machine->depth - pt_min(returns, machine->depth));
	for (size_t n = test_random(seed) % (program->stride + 1); n && machine->depth < MAX_DEPTH;
	     n--) {
		uint64_t site = machine->depth ? machine->stack[machine->depth - 1].from : 0;
		uint64_t function = test_random(&site) >> 8;

		if (program->functions)
			function %= program->functions;
		call(machine,
		     1 + function * program->fan_out + test_random(seed) % program->fan_out);
	}
}

/* docs/stacks.md quotes what this prints. */
static void test_rate_of_wrong_stitches(void **state)
{
	for (const struct program *row = programs; row < programs + PT_COUNT(programs); row++) {
		PT_AUTO_FREE struct pt_stitcher *stitcher = calloc(1, sizeof(*stitcher));
		struct machine machine = { 0 };
		size_t cut_short = 0, stitched = 0, wrong = 0;
		uint64_t seed = 1;

		for (int i = 0; i < SAMPLES; i++) {
			wander(&machine, row, &seed);

			const struct pt_stitched *got = sample(stitcher, &machine, 7);
			cut_short += got->recorded < machine.depth;
			stitched += got->count > got->recorded;
			wrong += !is_true(got, &machine);
		}
		print_message("%s: %.1f%% of short stacks stitched, %.2f%% of those wrongly\n",
			      row->name, 100.0 * stitched / cut_short, 100.0 * wrong / stitched);
		check_row(row->name, 100 * stitched >= row->min_stitched_percent * cut_short);
		check_row(row->name, 100 * wrong <= row->max_wrong_percent * stitched);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_descent_is_followed_to_the_bottom),
		cmocka_unit_test(test_rate_of_wrong_stitches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
