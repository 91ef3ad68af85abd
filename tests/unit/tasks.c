#include "proc/tasks.h"
#include "fake_objects.h"
#include "proc/space.h"
#include "unit.h"

#define PAGE UINT64_C(4096)
#define LATER (100 * PT_NS_PER_S)

#define RECORD(type_, time, pid_, tid_, ...)                                                  \
	{                                                                                     \
		.type = (type_), .time_ns = (time), .pid = (pid_), .tid = (tid_), __VA_ARGS__ \
	}
#define NAME(time, pid, tid, text) RECORD(PERF_RECORD_COMM, time, pid, tid, .comm.name = (text))
#define EXEC(time, pid, text)                                                        \
	RECORD(PERF_RECORD_COMM, time, pid, pid, .misc = PERF_RECORD_MISC_COMM_EXEC, \
	       .comm.name = (text))
#define FORK(time, pid, parent) RECORD(PERF_RECORD_FORK, time, pid, pid, .task = { parent, parent })
#define CLONE(time, pid, tid) RECORD(PERF_RECORD_FORK, time, pid, tid, .task = { pid, pid })
#define EXIT(time, pid, tid) RECORD(PERF_RECORD_EXIT, time, pid, tid)
#define MAP(time, pid, page, pages, file)                                        \
	RECORD(PERF_RECORD_MMAP2, time, pid, pid, .misc = PERF_RECORD_MISC_USER, \
	       .mmap = { .start = (page)*PAGE, .length = (pages)*PAGE, .path = (file) })
#define CGROUP(id, path) RECORD(PERF_RECORD_CGROUP, 1, 0, 0, .cgroup = { id, path })
#define SCAN_BEGIN(time) RECORD(PT_RECORD_SCAN_BEGIN, time, 0, 0)
#define SCAN_END(time) RECORD(PT_RECORD_SCAN_END, time, 0, 0)

#define APPLY(...) assert_int_equal(pt_tasks_apply(tasks, &(struct pt_sideband)__VA_ARGS__), 0)

static struct pt_objects *objects;
static struct pt_tasks *tasks;

static int set_up(void **state)
{
	objects = fake_objects_new();
	return pt_tasks_new(objects, &tasks);
}

static int tear_down(void **state)
{
	pt_tasks_free(tasks);
	pt_objects_free(objects);
	return fake_references ? -1 : 0;
}

static const struct pt_mapping *mapping_at(uint32_t pid, uint64_t time_ns, uint64_t address)
{
	const struct pt_space *space = pt_tasks_find(tasks, pid, pid, time_ns)->space;
	const struct pt_piece *piece = space ? pt_space_find(space, address) : NULL;

	return piece && piece->mapping->mapped_ns <= time_ns ? piece->mapping : NULL;
}

/* All of a story's records are applied before any question, as for a recording. */
static const struct story {
	const char *name;
	struct pt_sideband records[8];
	struct question {
		uint64_t time_ns;
		uint32_t pid, tid;
		const char *comm, *process, *at_page_1;
		bool alive;
	} questions[4];
} stories[] = {
	{ "nothing known",
	  {},
	  { { 1, 5, 6, ":6", ":5", "" },
	    { 1, 0, 0, "swapper", "swapper", "" },
	    { 1, -1, -1, ":-1", ":-1", "" } } },
	{ "outside the pid namespace",
	  { EXEC(10, 0, "sh"), MAP(11, 0, 1, 1, "/sh") },
	  { { 12, 0, 0, "swapper", "swapper", "" } } },
	{ "exec",
	  { EXEC(10, 5, "sh"), MAP(11, 5, 1, 1, "/sh"), EXEC(20, 5, "ls"),
	    MAP(22, 5, 1, 1, "/ls") },
	  { { 9, 5, 5, ":5", ":5", "", true },
	    { 19, 5, 5, "sh", "sh", "/sh", true },
	    { 21, 5, 5, "ls", "ls", "", true },
	    { 22, 5, 5, "ls", "ls", "/ls", true } } },
	{ "a fork keeps what its parent had then",
	  { EXEC(10, 5, "sh"), MAP(11, 5, 1, 1, "/sh"), FORK(12, 6, 5), MAP(13, 5, 1, 1, "/new"),
	    NAME(14, 5, 5, "other") },
	  { { 15, 6, 6, "sh", "sh", "/sh", true }, { 15, 5, 5, "other", "other", "/new", true } } },
	{ "a fork does not see its parent's later mappings",
	  { MAP(11, 5, 9, 1, "/sh"), FORK(12, 6, 5), MAP(13, 5, 1, 1, "/new") },
	  { { 15, 6, 6, ":6", ":6", "", true } } },
	{ "threads outlive the main one",
	  { EXEC(10, 5, "app"), MAP(11, 5, 1, 1, "/app"), CLONE(12, 5, 6), NAME(14, 5, 6, "io"),
	    EXIT(15, 5, 5), NAME(16, 5, 6, "io2") },
	  { { 13, 5, 6, "app", "app", "/app", true },
	    { 17, 5, 6, "io2", "app", "/app", true },
	    { 17, 5, 5, "app", "app", "/app" } } },
	{ "a pid is reused",
	  { EXEC(1, 2, "init"), EXEC(10, 5, "old"), MAP(11, 5, 1, 1, "/old"), EXIT(12, 5, 5),
	    FORK(20, 5, 2) },
	  { { 13, 5, 5, "old", "old", "/old", true }, { 21, 5, 5, "init", "init", "", true } } },
	{ "a pid is reused and the exits were lost",
	  { EXEC(10, 5, "old"), MAP(11, 5, 1, 1, "/old"), CLONE(12, 5, 6), FORK(20, 5, 2) },
	  { { 13, 5, 6, "old", "old", "/old" }, { 21, 5, 5, ":5", ":5", "", true } } },
	{ "a pid is reused and the fork was lost",
	  { EXEC(10, 5, "old"), MAP(11, 5, 1, 1, "/old"), EXIT(12, 5, 5),
	    MAP(20, 5, 7, 1, "/new") },
	  { { 21, 5, 5, ":5", ":5", "", true } } },
	{ "a tid turns up in another process",
	  { EXEC(10, 5, "old"), CLONE(11, 5, 6), EXEC(12, 9, "new") },
	  { { 21, 9, 6, ":6", "new", "", true } } },
	{ "a thread calls exec",
	  { EXEC(10, 5, "go"), CLONE(11, 5, 6), EXIT(12, 5, 5), EXEC(13, 5, "sh") },
	  { { 11, 5, 6, "go", "go", "" }, { 13, 5, 5, "sh", "sh", "", true } } },
	{ "a record comes after the exit that followed it",
	  { EXEC(10, 5, "sh"), EXIT(20, 5, 5), MAP(15, 5, 1, 1, "/sh") },
	  { { 16, 5, 5, "sh", "sh", "/sh" } } },
	{ "a scan finds what was lost",
	  { EXEC(10, 5, "gone"), EXEC(10, 6, "here"), SCAN_BEGIN(20), NAME(21, 6, 6, "here"),
	    MAP(21, 6, 1, 1, "/lib"), FORK(22, 7, 6), SCAN_END(23) },
	  { { 11, 5, 5, "gone", "gone", "" },
	    { 22, 6, 6, "here", "here", "/lib", true },
	    { 22, 7, 7, "here", "here", "/lib", true } } },
};

static void test_stories(void **state)
{
	for (const struct story *story = stories; story < stories + PT_COUNT(stories); story++) {
		assert_int_equal(set_up(state), 0);
		for (size_t i = 0; i < PT_COUNT(story->records); i++)
			assert_int_equal(pt_tasks_apply(tasks, &story->records[i]), 0);

		for (size_t i = 0; i < PT_COUNT(story->questions) && story->questions[i].comm;
		     i++) {
			const struct question *ask = &story->questions[i];
			const struct pt_mapping *mapping = mapping_at(ask->pid, ask->time_ns, PAGE);
			const struct pt_task *task =
				pt_tasks_find(tasks, ask->pid, ask->tid, ask->time_ns);

			check_row(story->name, pt_streq(task->comm, ask->comm));
			check_row(story->name, pt_streq(task->process, ask->process));
			check_row(story->name,
				  pt_streq(mapping ? mapping->placement.object->path : "",
					   ask->at_page_1));
			check_row(story->name, pt_tasks_alive(tasks, ask->tid) == ask->alive);
		}
		assert_int_equal(tear_down(state), 0);
	}
}

static void test_serial_follows_every_member(void **state)
{
	APPLY(EXEC(10, 5, "app"));
	APPLY(CLONE(10, 5, 6));
	APPLY(NAME(20, 5, 6, "worker"));
	APPLY(NAME(30, 5, 5, "renamed"));
	APPLY(MAP(40, 5, 1, 1, "/app"));

	for (uint64_t time_ns = 10, last = 0; time_ns <= 40; time_ns += 10) {
		uint64_t serial = pt_tasks_find(tasks, 5, 6, time_ns)->serial;

		assert_true(serial > last);
		assert_int_equal(pt_tasks_find(tasks, 5, 6, time_ns + 9)->serial, serial);
		last = serial;
	}
}

/* Random mappings and forks, against an array that holds each process's pages at each time. */
static void test_overlaps_match_a_model(void **state)
{
	enum {
		STEPS = 400,
		PIDS = 4,
		PAGES = 48
	};
	static uint16_t mapped_at[STEPS][PIDS][PAGES];
	uint64_t seed = test_seed();

	for (uint64_t now = 1; now < STEPS; now++) {
		uint32_t pid = test_random(&seed) % PIDS, parent = test_random(&seed) % PIDS;
		uint64_t page = test_random(&seed) % PAGES;
		uint64_t pages =
			1 + test_random(&seed) % pt_min(PAGES - page, now % 16 ? 3 : PAGES);

		memcpy(mapped_at[now], mapped_at[now - 1], sizeof(mapped_at[now]));
		if (now % 10 == 0 && pid != parent) {
			APPLY(FORK(now, pid + 1, parent + 1));
			memcpy(mapped_at[now][pid], mapped_at[now][parent],
			       sizeof(mapped_at[now][pid]));
			continue;
		}
		APPLY(MAP(now, pid + 1, page, pages, "/lib"));
		while (pages--)
			mapped_at[now][pid][page++] = now;
	}

	for (uint64_t now = 1; now < STEPS; now++) {
		pt_tasks_forget(tasks,
				2 * PT_NS_PER_S + now); /* All that the grace period allows. */
		for (uint32_t pid = 0; pid < PIDS; pid++) {
			for (uint64_t half = 0; half < 2 * PAGES; half++) {
				uint64_t address = half / 2 * PAGE + half % 2 * (PAGE - 1);
				const struct pt_mapping *got = mapping_at(pid + 1, now, address);

				assert_int_equal(got ? got->mapped_ns : 0,
						 mapped_at[now][pid][half / 2]);
			}
		}
	}
}

static void test_forks_and_overlaps_copy_little(void **state)
{
	for (uint64_t page = 0; page < 50000; page++)
		APPLY(MAP(1, 5, page, 1, "/lib"));

	size_t before = pt_tasks_bytes(tasks);
	assert_in_range(before / 50000, 1, 200);
	for (uint32_t pid = 10; pid < 1010; pid++) {
		APPLY(FORK(2, pid, 5));
		APPLY(MAP(3, pid, pid * 40, 2, "/other"));
	}
	assert_in_range((pt_tasks_bytes(tasks) - before) / 1000, 1, 4096);
}

static void test_rescan_adds_nothing_known(void **state)
{
	APPLY(EXEC(1, 5, "app"));
	APPLY(MAP(2, 5, 1, 4, "/app"));
	APPLY(MAP(2, 5, 10, 1, "//anon"));
	APPLY(MAP(2, 5, 11, 1, "//anon"));

	uint64_t serial = pt_tasks_find(tasks, 5, 5, 3)->serial;
	size_t bytes = pt_tasks_bytes(tasks);

	APPLY(SCAN_BEGIN(10));
	APPLY(NAME(10, 5, 5, "app"));
	APPLY(MAP(10, 5, 1, 4, "/app"));
	APPLY(MAP(10, 5, 10, 2, "//anon"));
	assert_int_equal(pt_tasks_find(tasks, 5, 5, 11)->serial, serial);
	assert_int_equal(pt_tasks_bytes(tasks), bytes);

	APPLY(FORK(11, 6, 5));
	APPLY(MAP(11, 6, 10, 1, "//anon"));
	assert_int_equal(mapping_at(6, 11, 10 * PAGE)->mapped_ns, 11);
	APPLY(MAP(12, 5, 1, 4, "/replacement"));
	APPLY(SCAN_END(13));
	assert_int_equal(mapping_at(5, 14, PAGE)->mapped_ns, 12);
}

static void test_dead_processes_leave_nothing(void **state)
{
	uint64_t now = 1;

	APPLY(EXEC(now, 1, "init"));
	APPLY(MAP(now, 1, 1, 1, "/init"));

	size_t level = pt_tasks_bytes(tasks), peak = 0;
	for (uint32_t pid = 2; pid < 200002; pid += 2) {
		now += PT_NS_PER_MS;
		APPLY(FORK(now, pid, 1));
		APPLY(EXEC(now, pid, "short"));
		APPLY(MAP(now, pid, 1, 2, "/short"));
		APPLY(CLONE(now, pid, pid + 1));
		APPLY(EXIT(now, pid, pid));
		if (pid % 100) /* The others are lost. */
			APPLY(EXIT(now, pid, pid + 1));
		pt_tasks_find(tasks, pid + 1000000, pid + 1000000,
			      now); /* Known only by a sample. */
		pt_tasks_forget(tasks, now);
		peak = pt_max(peak, pt_tasks_bytes(tasks));
	}
	assert_in_range(peak, level, 8 * PT_MIB);
	assert_string_equal(pt_tasks_find(tasks, 200000, 200000, now)->comm, "short");

	APPLY(SCAN_BEGIN(now));
	APPLY(NAME(now, 1, 1, "init"));
	APPLY(SCAN_END(now));
	pt_tasks_forget(tasks, now + LATER);
	assert_in_range(pt_tasks_bytes(tasks), 1, level);
	assert_int_equal(fake_references, 1);
}

static void test_a_burst_leaves_nothing_while_others_keep_coming(void **state)
{
	uint64_t now = 1;

	for (uint32_t pid = 2; pid < 20100; pid++) {
		now += pid < 20000 ? 1 : PT_NS_PER_S;
		APPLY(FORK(now, pid, 1));
		APPLY(EXIT(now, pid, pid));
		pt_tasks_forget(tasks, now);
	}
	assert_in_range(pt_tasks_bytes(tasks), 1, 8 * PT_KIB);
}

static void test_cgroups_go_once_a_scan_misses_them(void **state)
{
	APPLY(CGROUP(1, "/stays"));
	APPLY(CGROUP(2, "/goes"));
	APPLY(SCAN_BEGIN(10));
	APPLY(CGROUP(1, "/stays"));
	APPLY(SCAN_END(11));

	pt_tasks_forget(tasks, 12);
	assert_string_equal(pt_tasks_cgroup(tasks, 2), "/goes");
	pt_tasks_forget(tasks, LATER);
	assert_null(pt_tasks_cgroup(tasks, 2));
	assert_string_equal(pt_tasks_cgroup(tasks, 1), "/stays");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stories),
		TEST(test_serial_follows_every_member),
		TEST(test_overlaps_match_a_model),
		TEST(test_forks_and_overlaps_copy_little),
		TEST(test_rescan_adds_nothing_known),
		TEST(test_dead_processes_leave_nothing),
		TEST(test_a_burst_leaves_nothing_while_others_keep_coming),
		TEST(test_cgroups_go_once_a_scan_misses_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
