/* Fails each allocation of a replay or a query in turn. The linker sends them here. Every run must
 * end in a clean error, or in the right answer, or in one that says what it lacks. Leaks are left
 * to the sanitizer. */
#include <fcntl.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "perf/writer.h"
#include "source/recording.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pipeline.h"
#include "tests/unit/unit.h"

static size_t countdown; /* The allocation that takes it to 0 fails. */
static bool failed;

static bool fails(void)
{
	if (!countdown || --countdown)
		return false;
	errno = ENOMEM;
	return failed = true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
#define WRAP(type, name, failure, parameters, ...)                       \
	type __real_##name parameters, __wrap_##name parameters;         \
	type __wrap_##name parameters                                    \
	{                                                                \
		return fails() ? (failure) : __real_##name(__VA_ARGS__); \
	}

typedef void *memory;
WRAP(memory, malloc, NULL, (size_t size), size)
WRAP(memory, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(memory, realloc, NULL, (void *old, size_t size), old, size)
WRAP(memory, reallocarray, NULL, (void *old, size_t count, size_t size), old, count, size)
WRAP(memory, strdup, NULL, (const char *text), text)
WRAP(memory, strndup, NULL, (const char *text, size_t size), text, size)
WRAP(int, deflateInit2_, Z_MEM_ERROR,
     (z_stream * zlib, int level, int method, int bits, int room, int strategy, const char *version,
      int size),
     zlib, level, method, bits, room, strategy, version, size)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void fail_allocation(size_t number)
{
	countdown = number;
	failed = false;
}

/* Returns whether there were that many. */
static bool stop_failing(void)
{
	countdown = 0;
	return failed;
}

#define PROGRAM "tests/fuzz/inputs/elf/x86-64"
#define BASE 0x400000
#define CODE (BASE + 0x2d3) /* Where its two functions lie. */
#define CODE_BYTES 98
#define KERNEL UINT64_C(0xffffffff81000000)
#define PID 10
#define TIGHT_BYTES (24 * PT_KIB)

static char *program;

struct scene {
	const char *name;
	bool branches, pipe;
	bool loads; /* Each run starts the indexer, which is slow, rather than share objects. */
	size_t history_bytes;
};

static void write_sideband(struct pt_writer *writer)
{
	const struct pt_sideband records[] = {
		{ PERF_RECORD_CGROUP, .cgroup = { 2, "/system.slice/a.service" } },
		{ PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, PT_NO_PID,
		  .mmap = { KERNEL, PT_MIB, KERNEL, .path = "[kernel.kallsyms]_text" } },
		{ PERF_RECORD_KSYMBOL, .ksymbol = { KERNEL + 2 * PT_MIB, 64, 1, 0, "bpf_prog_a" } },
		{ PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, PID, PID, .comm.name = "parent" },
		{ PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, PID, PID,
		  .mmap = { BASE, 4096, .prot = PROT_EXEC, .path = program } },
		{ PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, PID, PID,
		  .mmap = { 2 * BASE, 4096, .prot = PROT_EXEC, .path = "//anon" } },
		{ PERF_RECORD_FORK, 0, PID + 1, PID + 1, .task = { PID, PID } },
		{ PERF_RECORD_COMM, 0, PID + 1, PID + 1, .comm.name = "child" },
		{ PERF_RECORD_LOST, .lost.count = 3 },
	};

	for (size_t i = 0; i < PT_COUNT(records); i++) {
		struct pt_sideband record = records[i];

		record.time_ns = 1 + i;
		pt_writer_sideband(writer, &record);
	}
}

static void write_samples(struct pt_writer *writer, const struct scene *scene)
{
	uint64_t seed = 1, count = scene->history_bytes ? 400 : 130;

	for (uint64_t i = 0; i < count; i++) {
		uint64_t chain[12] = { PERF_CONTEXT_KERNEL, KERNEL + i % 2 * 2 * PT_MIB,
				       PERF_CONTEXT_USER, 2 * BASE + 1 };
		struct pt_branch branches[4];
		size_t skipped = i % 8 < 2 ? 0 : 3;

		for (size_t k = 4; k < PT_COUNT(chain); k++)
			chain[k] = CODE + 1 + test_random(&seed) % (i % 2 ? 8 : CODE_BYTES);
		for (size_t k = 0; k < PT_COUNT(branches); k++)
			branches[k] = (struct pt_branch){ chain[4 + k], CODE + k % 2 * 4,
							  2 | 5 << 4 | PERF_BR_CALL << 20 };
		if (skipped)
			chain[skipped] = PERF_CONTEXT_USER;
		pt_writer_sample(
			writer, 0,
			&(struct pt_sample){
				.misc = skipped ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
				.pid = PID + i % 2,
				.tid = PID + i % 2,
				.ip = chain[skipped + 1],
				.time_ns = 100 + i * 30 * PT_NS_PER_MS,
				.cgroup = 2,
				.callchain = { chain + skipped, PT_COUNT(chain) - skipped },
				.branches = { branches, PT_COUNT(branches) } });
	}
}

static int record(const struct scene *scene)
{
	struct pt_writer_event event = {
		"one",
		{ .sample_type =
			  PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CGROUP |
			  (scene->branches ? PERF_SAMPLE_BRANCH_STACK : PERF_SAMPLE_CALLCHAIN),
		  .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_TYPE_SAVE,
		  .sample_period = 1000,
		  .sample_id_all = 1 }
	};
	struct pt_writer_options options = { memfd_create("recording", 0), scene->pipe, &event, 1 };
	PT_AUTO(pt_writer) writer = NULL;

	assert_int_equal(pt_writer_new(&options, &writer, NULL), 0);
	write_sideband(writer);
	write_samples(writer, scene);
	assert_int_equal(pt_writer_finish(writer), 0);
	return options.fd;
}

static int replay(const struct scene *scene, int file, struct pipeline *pipeline,
		  struct pt_error *err)
{
	int fds[2];

	assert_int_equal(pipe(fds), 0);
	PT_AUTO_FD piped = fds[0];
	if (scene->pipe)
		assert_int_equal(
			splice(file, &(off_t){ 0 }, fds[1], NULL, PT_MIB, SPLICE_F_NONBLOCK),
			lseek(file, 0, SEEK_END));
	close(fds[1]);

	pipeline->history_bytes = scene->history_bytes;
	pipeline->symbols = program;
	return pt_recording_open_fd("x", scene->pipe ? piped : file, &pipeline->source, err)
		       ?: pipeline_run(pipeline, err);
}

static bool mentions(const struct pt_reply *reply, const char *code)
{
	for (size_t i = 0; i < reply->n_warnings; i++) {
		if (pt_streq(reply->warnings[i].code, code))
			return true;
	}
	return memmem(pt_buf_text(&reply->body), reply->body.size, code, strlen(code));
}

static bool is_same(const struct pt_reply *a, const struct pt_reply *b)
{
	bool same = a->n_warnings == b->n_warnings && a->body.size == b->body.size &&
		    !memcmp(pt_buf_text(&a->body), pt_buf_text(&b->body), a->body.size);

	for (size_t i = 0; same && i < a->n_warnings; i++)
		same = pt_streq(a->warnings[i].message, b->warnings[i].message);
	return same;
}

static size_t mistakes;

static void judge(const char *name, size_t number, int r, const struct pt_error *err,
		  const struct pt_reply *got, const struct pt_reply *want)
{
	if (r < 0 ? r == -ENOMEM && strstr(err->message, "memory") : is_same(got, want))
		return;

	size_t at = 0;
	while (at < pt_min(got->body.size, want->body.size) &&
	       got->body.data[at] == want->body.data[at])
		at++;
	at -= pt_min(at, 40);
	mistakes++;
	if (r < 0)
		print_error("%s, allocation %zu: %d, %s\n", name, number, r, err->message);
	else
		print_error("%s, allocation %zu: %.160s\n\trather than %.160s\n", name, number,
			    pt_buf_text(&got->body) + at, pt_buf_text(&want->body) + at);
}

static void must_ask(const struct pipeline *pipeline, const char *keys, struct pt_reply *reply)
{
	struct pt_error err;

	if (ask(pipeline->history, PT_ROUTE_PROFILE, keys, reply, &err) < 0)
		fail_msg("%s: %s", keys, err.message);
}

#define TOTALS "view=totals&by=unit"

static void check_replay(const struct scene *scene)
{
	const char *detail = scene->branches ? "view=branches&by=pid,unit&limit=0"
					     : "view=stacks&by=tid,comm,unit&limit=0";
	PT_AUTO_FD file = record(scene);
	PT_SCOPED(pipeline) whole = { 0 };
	PT_SCOPED(pt_reply) want = { 0 };
	PT_SCOPED(pt_reply) want_totals = { 0 };
	/* Shedding repeats the same few allocations thousands of times. */
	size_t stride = scene->history_bytes ? 23 : 1, number = 1 + test_seed() % stride;

	assert_int_equal(replay(scene, file, &whole, NULL), 0);
	must_ask(&whole, detail, &want);
	must_ask(&whole, TOTALS, &want_totals);
	check_row(scene->name, mentions(&want, "shed") == !!scene->history_bytes);
	check_row(scene->name, mentions(&want, "grows") && !mentions(&want, "no_names"));

	for (;; number += stride) {
		bool borrows = !scene->loads;
		PT_SCOPED(pipeline) pipeline = { .objects = borrows ? whole.objects : NULL };
		PT_SCOPED(pt_reply) got = { 0 };
		struct pt_error err = { "" };

		fail_allocation(number);
		int r = replay(scene, file, &pipeline, &err);
		bool more = stop_failing();

		if (r == 0)
			must_ask(&pipeline, detail, &got);
		/* A block that could not shrink changes what is shed. */
		if (r == 0 && (mentions(&got, "no_names") || mentions(&got, "shed"))) {
			pt_reply_clear(&got);
			must_ask(&pipeline, TOTALS, &got);
			judge(scene->name, number, r, &err, &got, &want_totals);
		} else {
			judge(scene->name, number, r, &err, &got, &want);
		}
		if (borrows)
			pipeline.objects = NULL;
		if (!more)
			break;
	}
	print_message("%s: %zu allocations\n", scene->name, number - 1);
	check_row(scene->name, number > 50);
}

static const struct scene stacks = { "stacks", .loads = true },
			  branches = { "branches", .branches = true };

static void test_replays(void **state)
{
	const struct scene scenes[] = {
		stacks,
		branches,
		{ "stacks from a pipe", .pipe = true },
		{ "stacks under a limit", .history_bytes = TIGHT_BYTES },
		{ "branches under a limit", .branches = true, .history_bytes = TIGHT_BYTES },
	};

	mistakes = 0;
	for (size_t i = 0; i < PT_COUNT(scenes); i++)
		check_replay(&scenes[i]);
	assert_int_equal(mistakes, 0);
}

static const struct question {
	const struct scene *scene;
	const char *keys;
	enum pt_route route;
} questions[] = {
	{ &stacks, "view=functions&by=unit,process&sort=total&limit=3" },
	{ &stacks, "view=functions&inline=1&format=rows" },
	{ &stacks, "view=stacks&match=grows&cgroup=/system.slice&limit=5" },
	{ &stacks, "view=totals&by=object,comm&pid=10" },
	{ &stacks, "format=folded&by=comm&limit=5" },
	{ &stacks, "format=tree&limit=5" },
	{ &stacks, "format=pprof&by=comm,pid&limit=5" },
	{ &stacks, "from=2027-01-01T00:00:00Z" },
	{ &stacks, "step=1s&by=comm", PT_ROUTE_TIMELINE },
	{ &stacks, "after=0&view=stacks&limit=5", PT_ROUTE_STREAM },
	{ &branches, "view=branches&limit=5" },
	{ &branches, "view=blocks&format=rows&limit=5" },
	{ &branches, "view=calls&by=pid" },
	{ &branches, "format=bolt&object=x86-64" },
	{ &branches, "format=llvm-profgen&object=x86-64" },
	{ &branches, "format=create-gcov&object=x86-64" },
};

static void check_question(const struct question *question, int file, struct pt_objects *objects)
{
	PT_SCOPED(pt_reply) want = { 0 };
	bool more = true;
	size_t number = 0; /* That one does not fail. */

	for (; more; number++) {
		PT_SCOPED(pipeline) fresh = { .objects = objects }; /* Queries fill its caches. */
		PT_SCOPED(pt_reply) got = { 0 };
		PT_SCOPED(pt_reply) again = { 0 };
		struct pt_error err = { "" };

		assert_int_equal(replay(question->scene, file, &fresh, NULL), 0);
		fresh.objects = NULL;
		fail_allocation(number);
		int r = ask(fresh.history, question->route, question->keys, number ? &got : &want,
			    &err);
		more = stop_failing() || !number;

		if (!number) {
			check_row(question->keys, r >= 0 && want.body.size);
			continue;
		}
		judge(question->keys, number, r, &err, &got, &want);
		/* Nor may the failure linger in those caches. */
		r = ask(fresh.history, question->route, question->keys, &again, &err);
		check_row(question->keys, r >= 0);
		judge("asked again", number, r, &err, &again, &want);
	}
	print_message("%s: %zu allocations\n", question->keys, number - 2);
	check_row(question->keys, number > 10);
}

static void test_queries(void **state)
{
	PT_AUTO_FD of_stacks = record(&stacks);
	PT_AUTO_FD of_branches = record(&branches);
	PT_SCOPED(pipeline) loaded = { 0 };

	mistakes = 0;
	assert_int_equal(replay(&stacks, of_stacks, &loaded, NULL), 0);
	for (const struct question *q = questions; q < questions + PT_COUNT(questions); q++)
		check_question(q, q->scene->branches ? of_branches : of_stacks, loaded.objects);
	assert_int_equal(mistakes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_replays),
		cmocka_unit_test(test_queries),
	};
	PT_SCOPED(pt_buf) path = { 0 };

	pt_buf_printf(&path, "%s/" PROGRAM, getenv("srcdir") ?: ".");
	program = realpath(pt_buf_text(&path), NULL);
	require(program);
	json_set_alloc_funcs(__wrap_malloc, free);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
