#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opener/maps.h"
#include "opener/protocol.h"
#include "privsep/opener_scan.h"
#include "tests/unit/unit.h"

static void lines_of_maps(void **state)
{
	static const struct {
		const char *name, *line, *path;
	} rows[] = {
		{ "a library", "7f00-9f00 r-xp 00001000 fe:0a 123456     /lib/a.so", "/lib/a.so" },
		{ "spaces", "7f00-9f00 r-xp 00001000 fe:0a 123456 /a b (deleted)",
		  "/a b (deleted)" },
		{ "newlines", "7f00-9f00 r-xp 00001000 fe:0a 123456 /a\\012\\012b", "/a\n\nb" },
		{ "nameless", "7f00-9f00 rwxp 00001000 fe:0a 123456 ", "//anon" },
		{ "named memory", "7f00-9f00 r-xp 00001000 fe:0a 123456 [anon:jit]", "//anon" },
		{ "the vdso", "7f00-9f00 r-xp 00001000 fe:0a 123456   [vdso]", "[vdso]" },
		{ "data", "7f00-9f00 rw-p 00001000 fe:0a 123456 /lib/a.so" },
		{ "empty", "" },
		{ "cut in the mode", "7f00-9f00 r-x" },
		{ "cut in the device", "7f00-9f00 r-xp 00001000 fe" },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		PT_AUTO_FREE char *line = strdup(rows[i].line);
		struct pt_mmap map;

		bool code = pt_maps_parse_line(line, &map) && (map.prot & PROT_EXEC);
		check_row(rows[i].name, code == !!rows[i].path);
		check_row(rows[i].name,
			  !code || (pt_streq(map.path, rows[i].path) && map.start == 0x7f00 &&
				    map.length == 0x2000 && map.offset == 0x1000 &&
				    map.major == 0xfe && map.minor == 10 && map.inode == 123456));
	}
}

struct findings {
	unsigned threads, with_name, own_code;
};

static struct findings scan_for(pid_t pid, const char *name)
{
	PT_SCOPED(pt_scan) scan = { 0 };
	PT_SCOPED(pt_buf) records = { 0 };
	struct findings found = { 0 };
	struct pt_sideband record;
	uint64_t time_ns = pt_now_ns();
	int more;

	pt_scan_start(&scan);
	while ((more = pt_scan_step(&scan, &records, NULL)))
		assert_int_equal(more, 1);

	for (size_t at = 0; at < records.size;) {
		const struct perf_event_header *header = (const void *)(records.data + at);

		assert_int_equal(pt_sideband_decode(&pt_scan_layout, header, &record), 0);
		assert_in_range(record.time_ns, time_ns, pt_now_ns());
		time_ns = record.time_ns;
		at += header->size;
		if (record.pid != (uint32_t)pid)
			continue;
		if (record.type == PERF_RECORD_COMM) {
			found.threads++;
			found.with_name += pt_streq(record.comm.name, name);
		} else {
			found.own_code +=
				(uintptr_t)scan_for - record.mmap.start < record.mmap.length;
		}
	}
	return found;
}

static void a_name_may_look_like_the_rest_of_stat(void **state)
{
	const char *name = "a) Z 1 (\n) 4 4";

	prctl(PR_SET_NAME, name);
	struct findings found = scan_for(getpid(), name);
	assert_int_equal(found.with_name, 1);
	assert_int_equal(found.own_code, 1);
}

static void a_zombie_is_left_out(void **state)
{
	pid_t pid = fork();
	siginfo_t info;

	if (!pid)
		_exit(0);
	assert_int_equal(waitid(P_PID, pid, &info, WEXITED | WNOWAIT), 0);
	assert_int_equal(scan_for(pid, "").threads, 0);
	waitpid(pid, NULL, 0);
}

static pthread_t main_thread;
static int ends[2];

static void *outlive(void *unused)
{
	char byte = 0;

	pthread_join(main_thread, NULL);
	_exit(write(ends[1], &byte, 1) != 1 || read(ends[1], &byte, 1) < 0);
}

static void a_process_outlives_its_main_thread(void **state)
{
	pthread_t thread;
	char byte;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	pid_t pid = fork();
	close(ends[!pid ? 0 : 1]);
	if (!pid) {
		main_thread = pthread_self();
		pthread_create(&thread, NULL, outlive, NULL);
		prctl(PR_SET_NAME, "main");
		syscall(SYS_exit, 0);
	}
	assert_int_equal(read(ends[0], &byte, 1), 1);

	struct findings found = scan_for(pid, "main");
	close(ends[0]);
	waitpid(pid, NULL, 0);
	assert_int_equal(found.threads, 2);
	assert_int_equal(found.with_name, 1);
	assert_int_equal(found.own_code, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_of_maps),
		cmocka_unit_test(a_name_may_look_like_the_rest_of_stat),
		cmocka_unit_test(a_zombie_is_left_out),
		cmocka_unit_test(a_process_outlives_its_main_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
