#include "perf/sys.h"

#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"

int pt_sys_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	long fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? pt_errno() : (int)fd;
}

int pt_sys_event_ioctl(int fd, unsigned long request, unsigned long arg)
{
	return ioctl(fd, request, arg) < 0 ? pt_errno() : 0;
}

int pt_sys_event_read(int fd, struct pt_counter *ret)
{
	ssize_t size = read(fd, ret, sizeof(*ret));
	if (size < 0)
		return pt_errno();
	return size == sizeof(*ret) ? 0
				    : -ENODATA; /* An event in the error state reads as empty. */
}

int pt_sys_event_map(int fd, size_t bytes, void **ret)
{
	/* Writable, or the kernel would overwrite unread records and count no loss. */
	void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (map == MAP_FAILED)
		return pt_errno();
	*ret = map;
	return 0;
}

void pt_sys_event_unmap(void *map, size_t bytes)
{
	munmap(map, bytes);
}

int pt_sys_read(const char *path, struct pt_buf *out)
{
	size_t start = out->size;
	int r = pt_read_file(path, out);
	if (r < 0)
		return r;
	if (out->size > start && out->data[out->size - 1] == '\n')
		pt_buf_truncate(out, out->size - 1);
	return 0;
}

int pt_sys_list(const char *path, struct pt_buf *out)
{
	DIR *dir = opendir(path);
	if (!dir)
		return pt_errno();
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] != '.')
			pt_buf_add(out, entry->d_name, strlen(entry->d_name) + 1);
	closedir(dir);
	return out->error;
}
