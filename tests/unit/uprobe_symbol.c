#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "event/symbol.h"
#include "unit.h"

int probed_variable = 1;

__attribute__((noinline, used)) static int probed_function(int n)
{
	return n * 12347 + probed_variable;
}

static void the_offset_holds_the_function(void **state)
{
	PT_AUTO_FD fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct pt_error err;
	uint64_t offset = 0;
	char code[16];

	assert_int_equal(pt_function_offset(fd, "probed_function", &offset, &err), 0);
	assert_int_equal(pread(fd, code, sizeof(code), (off_t)offset), sizeof(code));
	assert_memory_equal(code, (const void *)probed_function, sizeof(code));

	assert_int_equal(pt_function_offset(fd, "probed_variable", &offset, &err), -ENOENT);
	assert_int_equal(pt_function_offset(fd, "_cmocka_run_group_tests", &offset, &err), -ENOENT);
	assert_int_equal(pt_function_offset(fd, "probed", &offset, &err), -ENOENT);
}

static void damaged_files_are_survived(void **state)
{
	PT_AUTO_FD fd = memfd_create("elf", MFD_CLOEXEC);
	PT_SCOPED(pt_buf) image = { 0 };
	uint64_t seed = test_seed(), offset;
	struct pt_error err;

	assert_int_equal(pt_function_offset(fd, "main", &offset, &err), -ENOEXEC);
	assert_int_equal(pt_read_file("/proc/self/exe", &image), 0);
	assert_int_equal(pt_write_all(fd, image.data, image.size), 0);

	for (int round = 0; round < 500; round++) {
		/* The file's header is at its start, and the sections' at its end. */
		size_t at = test_random(&seed) % 3064;
		char byte = (char)test_random(&seed);

		at = at < 64 ? at : image.size - (at - 63);
		assert_int_equal(pwrite(fd, &byte, 1, (off_t)at), 1);
		int r = pt_function_offset(fd, "main", &offset, &err);
		assert_true(r == 0 || r == -ENOENT || r == -ENOEXEC || r == -EFBIG);
		assert_int_equal(pwrite(fd, image.data + at, 1, (off_t)at), 1);
	}

	assert_int_equal(ftruncate(fd, (off_t)image.size - 1), 0);
	assert_int_equal(pt_function_offset(fd, "main", &offset, &err), -ENOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_offset_holds_the_function),
		cmocka_unit_test(damaged_files_are_survived),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
