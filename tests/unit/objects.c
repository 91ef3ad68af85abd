/* The registry with the real indexer, on this program's own file. The test plays the file service,
 * so that it can leave a request unanswered and make up a kernel. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "opener/find.h"
#include "privsep/indexer/serve.h"
#include "symbol/indexer.h"
#include "symbol/object.h"
#include "tests/unit/unit.h"

#define PATIENCE_NS (120 * PT_NS_PER_S)
#define HUNG_PATH "/hung/program"
#define CORE 0xffffffff81000000
#define MODULE 0xffffffffc0001000
#define CORE_SYMBOLS \
	"ffffffff81000000 T _text\nffffffff81000040 T schedule\nffffffff81000100 T _etext\n"

struct rig {
	struct pt_source source;
	struct pt_objects *objects;
	int ends[2];
	pthread_t service;
	atomic_uint opens; /* Of binaries. */
	_Atomic(const char *) kallsyms, modules;
	char path[PATH_MAX];
	struct pt_outline outline;
};

static int open_text(const char *text)
{
	int fd = memfd_create("text", MFD_CLOEXEC);

	pt_write_all(fd, text, strlen(text));
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static void *serve(void *data)
{
	struct rig *rig = data;
	struct pt_file_request request;
	PT_AUTO_FD unanswered = -1;

	for (int answer;
	     pt_message_receive(rig->ends[1], &request, sizeof(request), &answer, 1) > 0;) {
		struct pt_file_facts facts = { 0 };
		PT_AUTO_FD fd = -1;

		rig->opens += request.kind == PT_FILE_BINARY;
		if (pt_streq(request.path, HUNG_PATH)) {
			unanswered = answer;
			continue;
		}
		if (request.kind == PT_FILE_KALLSYMS || request.kind == PT_FILE_MODULES)
			fd = open_text(request.kind == PT_FILE_MODULES ? rig->modules
								       : rig->kallsyms);
		else
			fd = pt_find_file(&request, &facts);
		facts.error = fd < 0 ? fd : 0;
		pt_message_send(answer, &facts, sizeof(facts), NULL, 0);
		pt_message_send(answer, "", 1, &fd, fd >= 0);
		close(answer);
	}
	return NULL;
}

static void rig_start(struct rig *rig, size_t memory_bytes)
{
	*rig = (struct rig){ .source.live = true };
	rig->source.wall_offset_ns = (int64_t)(pt_clock_ns(CLOCK_REALTIME) - pt_now_ns());
	assert_non_null(realpath("/proc/self/exe", rig->path));
	PT_AUTO_FD self = open(rig->path, O_RDONLY | O_CLOEXEC);
	assert_int_equal(pt_outline_read(self, &rig->outline), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, rig->ends), 0);
	assert_int_equal(pthread_create(&rig->service, NULL, serve, rig), 0);

	const struct pt_objects_options options = { &rig->source, rig->ends[0],
						    .memory_bytes = memory_bytes };
	assert_int_equal(pt_objects_new(&options, &rig->objects, NULL), 0);
}

static void rig_clear(struct rig *rig)
{
	pt_objects_free(rig->objects);
	close(rig->ends[0]);
	pthread_join(rig->service, NULL);
	close(rig->ends[1]);
}

#define eventually(condition)                                           \
	for (uint64_t since_ = pt_now_ns(); !(condition); usleep(1000)) \
	assert_true(pt_now_ns() - since_ < PATIENCE_NS)

static struct pt_placement place(struct rig *rig, const char *path, bool by_build_id)
{
	struct pt_sideband mmap = { .mmap = { .start = 0x1000, .length = 0x1000, .path = path } };
	struct pt_placement placement;
	struct stat st;

	assert_int_equal(stat(rig->path, &st), 0);
	if (by_build_id) {
		mmap.mmap.build_id = rig->outline.build_id;
	} else {
		mmap.mmap.major = major(st.st_dev);
		mmap.mmap.minor = minor(st.st_dev);
		mmap.mmap.inode = st.st_ino;
	}
	assert_int_equal(pt_objects_place(rig->objects, &mmap, 1, &placement), 0);
	return placement;
}

static void load(struct rig *rig, struct pt_placement *placement, uint64_t mapped_ns,
		 uint64_t cgroup)
{
	const struct pt_witness witness = { getpid(), getpid(), cgroup, mapped_ns, pt_now_ns() };
	eventually(pt_objects_load(rig->objects, placement, &witness) == 0);
}

static const char *name_at(struct pt_object *object, uint64_t offset)
{
	static char text[256];
	PT_SCOPED(pt_buf) name = { 0 };

	snprintf(text, sizeof(text), "%s",
		 pt_object_function_name(object, offset, &name) ? name.data : "-");
	return text;
}

static uint64_t offset_of(const struct rig *rig, const void *function)
{
	extern const char __ehdr_start[];
	uint64_t address =
		(uintptr_t)function - (uintptr_t)__ehdr_start + rig->outline.segments[0].address;
	uint64_t offset = 0;

	assert_true(pt_outline_offset(&rig->outline, address, &offset));
	return offset;
}

static void test_tables_are_shared_and_freed(void **state)
{
	PT_SCOPED(rig) rig;
	uint64_t start, mapped_ns = pt_now_ns();

	rig_start(&rig, 0);
	size_t empty = pt_objects_bytes(rig.objects);
	struct pt_placement a = place(&rig, rig.path, true), b = place(&rig, rig.path, false);

	assert_int_equal(rig.opens, 0);
	load(&rig, &a, mapped_ns, 1);
	size_t one = pt_objects_bytes(rig.objects);
	assert_true(one > empty + 8192);
	load(&rig, &b, mapped_ns, 1);
	assert_int_equal(pt_objects_bytes(rig.objects), one);
	assert_true(a.object->identity == b.object->identity);
	assert_ptr_equal(pt_objects_at(rig.objects, b.object->id), b.object);

	pt_placement_clear(&a);
	assert_string_equal(name_at(b.object, offset_of(&rig, serve) + 5), "serve");
	assert_true(pt_object_function_start(b.object, offset_of(&rig, serve) + 5, &start));
	assert_int_equal(start, offset_of(&rig, serve));
	pt_placement_clear(&b);
	eventually(pt_objects_bytes(rig.objects) == empty);
}

static void test_which_mappings_are_checked(void **state)
{
	struct stat self;

	assert_int_equal(stat("/proc/self/exe", &self), 0);
	const struct {
		const char *name;
		bool by_build_id, mapped_later;
		uint64_t cgroup;
		bool checked;
	} cases[] = {
		{ "inode, mapped before it was read", false, false, 2, false },
		{ "inode, mapped since", false, true, 1, true },
		{ "build ID, in another cgroup", true, false, 2, true },
		{ "build ID, in the same", true, true, 1, self.st_uid != 0 },
	};

	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		uint64_t before_ns = pt_now_ns();
		PT_SCOPED(rig) rig;

		rig_start(&rig, 0);
		struct pt_placement a = place(&rig, rig.path, cases[i].by_build_id);
		struct pt_placement b = place(&rig, rig.path, cases[i].by_build_id);

		load(&rig, &a, pt_now_ns(), 1);
		load(&rig, &b, cases[i].mapped_later ? pt_now_ns() : before_ns, cases[i].cgroup);
		check_row(cases[i].name, rig.opens == 1U + cases[i].checked);
		check_row(cases[i].name, a.object == b.object && b.settled);
		pt_placement_clear(&a);
		pt_placement_clear(&b);
	}
}

static void test_tables_that_do_not_fit(void **state)
{
	PT_SCOPED(rig) rig;

	rig_start(&rig, 100);
	struct pt_placement placement = place(&rig, rig.path, true);

	load(&rig, &placement, pt_now_ns(), 1);
	assert_non_null(strstr(placement.object->problem, "raise the memory setting"));
	assert_string_equal(name_at(placement.object, offset_of(&rig, serve)), "-");

	/* It is tried again, but not soon. */
	struct pt_witness witness = { getpid(), getpid(), 1, 0, pt_now_ns() };
	assert_int_equal(pt_objects_load(rig.objects, &placement, &witness), 0);
	witness.time_ns += 3600 * PT_NS_PER_S;
	assert_int_equal(pt_objects_load(rig.objects, &placement, &witness), -EAGAIN);
	pt_placement_clear(&placement);
}

static void test_an_unwind_table_comes_once_there_is_room(void **state)
{
	PT_SCOPED(rig) rig;

	rig_start(&rig, 0);
	struct pt_placement cramped = place(&rig, rig.path, true), later;
	load(&rig, &cramped, 0, 1);
	size_t whole = pt_objects_bytes(rig.objects);
	size_t unwind = cramped.object->unwind_table.size;
	pt_placement_clear(&cramped);
	rig_clear(&rig);

	rig_start(&rig, (whole - unwind) / 3 * 4);
	cramped = place(&rig, rig.path, true);
	load(&rig, &cramped, 0, 1);
	assert_int_equal(cramped.object->unwind_table.size, 0);

	pt_objects_set_memory(rig.objects, 8 * whole);
	later = place(&rig, rig.path, true);
	load(&rig, &later, 0, 1);
	assert_int_equal(later.object->unwind_table.size, unwind);
	assert_string_equal(name_at(cramped.object, offset_of(&rig, serve)), "serve");
	assert_true(later.object->identity == cramped.object->identity);
	pt_placement_clear(&cramped);
	pt_placement_clear(&later);
}

static void test_what_no_longer_runs_makes_room(void **state)
{
	struct pt_witness later = { getpid(), getpid(), 1, 0, pt_now_ns() + 3600 * PT_NS_PER_S };
	const struct pt_sideband mmap = { .mmap = { UINT64_C(1) << 40, 4096, .path = "[vdso]" } };
	struct pt_placement placement, vdso;
	PT_SCOPED(rig) rig;

	rig_start(&rig, 0);
	placement = place(&rig, rig.path, true);
	load(&rig, &placement, 0, 1);
	size_t whole = pt_objects_bytes(rig.objects);
	pt_placement_clear(&placement);
	rig_clear(&rig);

	rig_start(&rig, 2 * whole);
	placement = place(&rig, rig.path, true);
	load(&rig, &placement, 0, 1);
	struct pt_object *old = pt_object_ref(placement.object);
	pt_object_keep_name(old, offset_of(&rig, serve));
	pt_placement_clear(&placement);

	assert_int_equal(pt_objects_place(rig.objects, &mmap, 1, &vdso), 0);
	eventually(pt_objects_load(rig.objects, &vdso, &later) == 0);
	assert_true(pt_objects_bytes(rig.objects) < whole / 2);
	assert_string_equal(name_at(old, offset_of(&rig, serve) + 1), "serve");
	assert_string_equal(name_at(old, offset_of(&rig, name_at)), "-");

	placement = place(&rig, rig.path, true);
	load(&rig, &placement, 0, 1);
	assert_string_equal(name_at(placement.object, offset_of(&rig, name_at)), "name_at");
	assert_true(placement.object->identity == old->identity);
	pt_placement_clear(&placement);
	pt_placement_clear(&vdso);
	pt_object_unref(old);
}

static void test_a_hung_file_delays_no_other(void **state)
{
	const struct pt_witness witness = { getpid(), getpid() };
	PT_SCOPED(rig) rig;

	rig_start(&rig, 0);
	struct pt_placement hung = place(&rig, HUNG_PATH, true), fine = place(&rig, rig.path, true);

	assert_int_equal(pt_objects_load(rig.objects, &hung, &witness), -EAGAIN);
	eventually(rig.opens == 1);
	load(&rig, &fine, 0, 1);
	assert_string_equal(name_at(fine.object, offset_of(&rig, serve)), "serve");
	assert_false(hung.object->loaded);
	pt_placement_clear(&hung);
	pt_placement_clear(&fine);
}

static const char *kernel_name(struct rig *rig, uint64_t address, uint64_t time_ns)
{
	struct pt_placement placement;
	int r;

	eventually((r = pt_objects_find_kernel(rig->objects, address, time_ns, &placement)) !=
		   -EAGAIN);
	return r < 0 ? "-"
		     : name_at(placement.object, address - placement.start + placement.offset);
}

static void test_a_module_takes_the_place_of_another(void **state)
{
	uint64_t early_ns = pt_now_ns();
	PT_SCOPED(rig) rig;

	rig_start(&rig, 0);
	rig.modules = "old 4096 0 - Live 0xffffffffc0001000\n";
	rig.kallsyms = CORE_SYMBOLS "ffffffffc0001000 t old_work\t[old]\n";
	assert_string_equal(kernel_name(&rig, CORE + 0x41, early_ns), "schedule");
	assert_string_equal(kernel_name(&rig, MODULE + 1, early_ns), "old_work");
	assert_string_equal(kernel_name(&rig, MODULE - 1, early_ns), "-");

	rig.modules = "new 4096 0 - Live 0xffffffffc0001000\n";
	rig.kallsyms = CORE_SYMBOLS "ffffffffc0001000 t new_work\t[new]\n";
	assert_string_equal(kernel_name(&rig, MODULE + 1, pt_now_ns() + 5 * PT_NS_PER_S),
			    "new_work");
	assert_string_equal(kernel_name(&rig, MODULE + 1, early_ns), "old_work");
	assert_string_equal(kernel_name(&rig, CORE + 0x41, pt_now_ns()), "schedule");
}

static void test_bpf_programs_come_and_go(void **state)
{
	static const struct pt_sideband records[] = {
		{ PERF_RECORD_KSYMBOL, .time_ns = 10,
		  .ksymbol = { MODULE + 64, 32, .name = "first" } },
		{ PERF_RECORD_KSYMBOL, .time_ns = 20,
		  .ksymbol = { MODULE + 64, 32, .flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER } },
		{ PERF_RECORD_KSYMBOL, .time_ns = 30,
		  .ksymbol = { MODULE, 128, .name = "second" } },
	};
	PT_SCOPED(rig) rig;

	rig_start(&rig, 0);
	rig.modules = "";
	rig.kallsyms = CORE_SYMBOLS;
	for (size_t i = 0; i < PT_COUNT(records); i++)
		assert_int_equal(pt_objects_track_kernel(rig.objects, &records[i]), 0);
	assert_string_equal(kernel_name(&rig, MODULE + 70, 5), "-");
	assert_string_equal(kernel_name(&rig, MODULE + 70, 15), "first");
	assert_string_equal(kernel_name(&rig, MODULE + 96, 15), "-");
	assert_string_equal(kernel_name(&rig, MODULE + 70, 25), "-");
	assert_string_equal(kernel_name(&rig, MODULE + 70, 35), "second");
}

/* A parcel in which nothing ever arrives holds the indexer as a hung file system would. */
static void test_a_hung_indexer_is_ended(void **state)
{
	struct pt_index index;
	struct pt_error err;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
	const struct pt_indexer_call call = { .parcel = ends[0],
					      .offsets_fd = -1,
					      .cancel_fd = -1,
					      .deadline_ns = pt_now_ns() + 100 * PT_NS_PER_MS };

	assert_int_equal(pt_indexer_run(&(struct pt_indexer){ 0 }, &call, &index, &err),
			 -ETIMEDOUT);
	assert_string_equal(err.message, "the indexer did not finish in time");
	eventually(waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT) < 0);
	close(ends[0]);
	close(ends[1]);
}

/* The kernel counts those of all a user's processes against the limit of each sender. */
static void test_descriptors_in_transit_do_not_matter(void **state)
{
	PT_SCOPED(rig) rig;
	int parcels[100];

	rig_start(&rig, 0);
	for (size_t i = 0; i < PT_COUNT(parcels); i++)
		assert_true((parcels[i] = pt_parcel_wrap(STDERR_FILENO)) >= 0);

	struct pt_placement placement = place(&rig, rig.path, true);
	load(&rig, &placement, 0, 1);
	assert_null(placement.object->problem);
	pt_placement_clear(&placement);
	for (size_t i = 0; i < PT_COUNT(parcels); i++)
		close(parcels[i]);
}

static void test_an_index_must_be_sealed(void **state)
{
	PT_AUTO_FD fd = memfd_create("index", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	PT_SCOPED(pt_index) index = { 0 };

	assert_int_equal(ftruncate(fd, sizeof(struct pt_index_header)), 0);
	assert_int_equal(pt_index_map(fd, SIZE_MAX, &index), -EBADMSG);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_WRITE), 0);
	assert_int_equal(pt_index_map(fd, 8, &index), -EBADMSG);
	assert_int_equal(pt_index_map(fd, SIZE_MAX, &index), 0);
}

static void test_the_indexer_is_confined(void **state)
{
	int status;
	pid_t pid = fork();

	if (pid == 0)
		_exit(pt_indexer_confine(NULL) < 0				? 1
		      : open("/proc/self/exe", O_RDONLY) >= 0 || errno != EPERM ? 2
		      : socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || errno != EPERM	? 3
										: 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

static void test_only_regular_files_are_opened(void **state)
{
	char folder[] = "/tmp/perftap-XXXXXX";

	assert_non_null(mkdtemp(folder));
	PT_AUTO_FD root = open(folder, O_PATH | O_CLOEXEC);
	PT_AUTO_FD created = openat(root, "file", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);

	assert_int_equal(mkfifoat(root, "pipe", 0600), 0);
	assert_int_equal(symlinkat("/../file", root, "link"), 0);
	PT_AUTO_FD within = pt_file_open_regular(root, "/link");

	assert_true(created >= 0 && within >= 0);
	assert_int_equal(pt_file_open_regular(root, "/pipe"), -ENOEXEC);
	assert_int_equal(pt_file_open_regular(root, "/"), -ENOEXEC);
	assert_int_equal(pt_file_open_regular(AT_FDCWD, "/proc/self/status"), -ENOEXEC);
	assert_int_equal(unlinkat(root, "file", 0) | unlinkat(root, "pipe", 0) |
				 unlinkat(root, "link", 0) | rmdir(folder),
			 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_indexer_is_confined),
		cmocka_unit_test(test_tables_are_shared_and_freed),
		cmocka_unit_test(test_which_mappings_are_checked),
		cmocka_unit_test(test_tables_that_do_not_fit),
		cmocka_unit_test(test_an_unwind_table_comes_once_there_is_room),
		cmocka_unit_test(test_what_no_longer_runs_makes_room),
		cmocka_unit_test(test_a_hung_file_delays_no_other),
		cmocka_unit_test(test_a_module_takes_the_place_of_another),
		cmocka_unit_test(test_bpf_programs_come_and_go),
		cmocka_unit_test(test_a_hung_indexer_is_ended),
		cmocka_unit_test(test_descriptors_in_transit_do_not_matter),
		cmocka_unit_test(test_an_index_must_be_sealed),
		cmocka_unit_test(test_only_regular_files_are_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
