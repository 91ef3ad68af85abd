#include "opener/find.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "opener/maps.h"
#include "opener/roots.h"
#include "opener/visits.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define CLOCK_SLACK_NS (20 * PT_NS_PER_MS) /* Files are stamped by the tick. */

struct search {
	const struct pt_file_request *request;
	struct pt_file_facts *facts;
	uint32_t tid;
	uint64_t not_before_wall_ns; /* For a JIT map. */
};

static uint64_t to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * PT_NS_PER_S + (uint64_t)time.tv_nsec;
}

static long file_system_of(int fd)
{
	struct statfs fs;
	return fstatfs(fd, &fs) == 0 ? fs.f_type : 0;
}

/* Their files look regular, but to read one can block or have effects. */
static bool is_kernel_interface(long type)
{
	return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == DEBUGFS_MAGIC ||
	       type == TRACEFS_MAGIC;
}

int pt_file_open_regular(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	int r = pt_visit_path(root, path);
	if (r < 0)
		return r;

	PT_AUTO_FD handle = root == AT_FDCWD
				    ? open(path, O_PATH | O_CLOEXEC)
				    : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	char again[64];
	struct stat st;

	r = handle < 0 ? pt_errno() : pt_visit_file_system(handle);
	if (r < 0)
		return r;
	if (fstat(handle, &st) < 0)
		return pt_errno();
	if (!S_ISREG(st.st_mode) || is_kernel_interface(file_system_of(handle)))
		return -ENOEXEC;
	snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
	int fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? pt_errno() : fd;
}

static int describe(int fd, struct pt_file_facts *facts)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return pt_errno();
	facts->device = st.st_dev;
	facts->inode = st.st_ino;
	facts->size = st.st_size;
	facts->written_wall_ns = pt_min(to_ns(st.st_mtim), to_ns(st.st_ctim));
	facts->changed_wall_ns = to_ns(st.st_ctim);
	facts->owner = st.st_uid;
	return 0;
}

static bool is_claimed_inode(int fd, const struct pt_file_claim *claim,
			     const struct pt_file_facts *facts)
{
	unsigned long generation = 0;

	if (claim->mapped_wall_ns && facts->written_wall_ns > claim->mapped_wall_ns)
		return false;
	if (claim->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)claim->generation)
		return false;
	if (facts->device == makedev(claim->major, claim->minor) && facts->inode == claim->inode)
		return true;

	/* On these, stat and a mapping disagree on the device and on the inode's high bits. */
	long type = file_system_of(fd);
	return (type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC) &&
	       (uint32_t)facts->inode == (uint32_t)claim->inode;
}

int pt_find_check(int fd, const struct pt_file_claim *claim, struct pt_file_facts *facts)
{
	int r = describe(fd, facts);

	if (r >= 0)
		r = pt_outline_read(fd, &facts->outline);
	if (r < 0 || !claim)
		return r;
	if (claim->build_id.size)
		return pt_build_id_equal(&claim->build_id, &facts->outline.build_id) ? 0 : -ESTALE;
	return is_claimed_inode(fd, claim, facts) ? 0 : -ESTALE;
}

static int open_checked(int root, const char *path, const struct pt_file_claim *claim,
			struct pt_file_facts *facts)
{
	int fd = pt_file_open_regular(root, path);
	int r = fd < 0 ? fd : pt_find_check(fd, claim, facts);

	if (r >= 0)
		return fd;
	pt_close(&fd);
	pt_visit_leave();
	return r;
}

/*
 * Binaries
 */

static int open_map_file(const struct search *search, uint64_t start, uint64_t end)
{
	struct pt_file_claim claim = search->request->claim;
	char path[96];

	claim.mapped_wall_ns = 0; /* What it holds now is what runs. */
	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, search->tid, start,
		 end);
	return open_checked(AT_FDCWD, path, &claim, search->facts);
}

/* map_files goes by a mapping's exact bounds, which change as it is split or merged. */
static int open_reshaped(const struct search *search)
{
	const struct pt_file_request *request = search->request;
	PT_AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	char path[64];
	int r = -ENOENT;

	snprintf(path, sizeof(path), "/proc/%u/maps", search->tid);
	FILE *maps = fopen(path, "re");
	if (!maps)
		return r;
	while (r < 0 && getline(&line, &capacity, maps) > 0) {
		struct pt_mmap now;

		line[strcspn(line, "\n")] = '\0';
		if (pt_maps_parse_line(line, &now) && now.inode && now.start < request->end &&
		    now.start + now.length > request->start)
			r = open_map_file(search, now.start, now.start + now.length);
	}
	fclose(maps);
	return r;
}

static int binary_under(int root, void *context)
{
	const struct search *search = context;
	return open_checked(root, search->request->path, &search->request->claim, search->facts);
}

static int find_binary(struct search *search)
{
	const struct pt_file_request *request = search->request;
	char exe[64];

	int fd = open_map_file(search, request->start, request->end);
	if (fd == -ENOENT)
		fd = open_reshaped(search);
	if (fd == -ETIMEDOUT)
		return fd;
	if (fd >= 0) {
		int root = pt_roots_open(search->tid, request->cgroup); /* To keep it. */

		pt_close(&root);
		return fd;
	}

	/* An ordinary user may not open map_files, but may this, even of a deleted program. */
	snprintf(exe, sizeof(exe), "/proc/%u/exe", search->tid);
	fd = open_checked(AT_FDCWD, exe, &request->claim, search->facts);
	if (fd >= 0 || fd == -ETIMEDOUT)
		return fd;
	return pt_roots_search(search->tid, request->cgroup, binary_under, search);
}

/*
 * Debug files. That of a binary with no build ID has a checksum instead, which the indexer checks.
 */

PT_PRINTF(3, 4) static int try_debug(int root, const struct search *search, const char *format, ...)
{
	const struct pt_file_request *request = search->request;
	struct pt_file_facts *facts = search->facts;
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (length >= PATH_MAX)
		return -ENAMETOOLONG;

	PT_AUTO_FD fd = open_checked(root, path, NULL, facts);
	if (fd < 0)
		return fd;
	if (!pt_build_id_equal(&facts->outline.build_id, &request->claim.build_id) ||
	    (facts->owner != 0 && facts->owner != request->owner))
		return -ESTALE;
	return PT_MOVE_FD(fd);
}

static int debug_under(int root, void *context)
{
	const struct search *search = context;
	const struct pt_file_request *request = search->request;
	const char *path = request->path, *link = request->link;
	int folder = (int)(pt_base_name(path) - path), fd = -ENOENT;
	char id[PT_BUILD_ID_PATH_SIZE];

	pt_build_id_path(&request->claim.build_id, id);
	if (*id)
		fd = try_debug(root, search, DEBUG_FOLDER "/.build-id/%s.debug", id);
	if (!*link || strchr(link, '/'))
		return fd;
	if (fd < 0 && !pt_streq(link, path + folder))
		fd = try_debug(root, search, "%.*s%s", folder, path, link);
	if (fd < 0)
		fd = try_debug(root, search, "%.*s.debug/%s", folder, path, link);
	if (fd < 0)
		fd = try_debug(root, search, DEBUG_FOLDER "%.*s%s", folder, path, link);
	return fd;
}

/*
 * JIT maps
 */

/* The last number on a line of /proc/PID/status. */
static bool status_number(const char *status, const char *label, uint32_t *ret)
{
	const char *line = strstr(status, label);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', end - line) : NULL;

	if (tab)
		*ret = strtoul(tab, NULL, 10);
	return tab;
}

static uint64_t start_wall_ns(const char *stat)
{
	const char *at = strrchr(stat, ')'); /* The end of the second field; we want the 22nd. */

	for (int field = 2; at && field < 22; field++)
		at = strchr(at + 1, ' ');
	return pt_clock_ns(CLOCK_REALTIME) - pt_clock_ns(CLOCK_BOOTTIME) +
	       (at ? strtoull(at, NULL, 10) : 0) * (PT_NS_PER_S / sysconf(_SC_CLK_TCK));
}

static bool learn_process(struct search *search)
{
	PT_SCOPED(pt_buf) status = { 0 };
	PT_SCOPED(pt_buf) stat = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/status", search->request->pid);
	if (pt_read_file(path, &status) < 0)
		return false;
	snprintf(path, sizeof(path), "/proc/%u/stat", search->request->pid);
	if (pt_read_file(path, &stat) < 0)
		return false;
	search->not_before_wall_ns = start_wall_ns(pt_buf_text(&stat));
	status_number(pt_buf_text(&status), "\nNStgid:", &search->facts->inner_pid);
	return status_number(pt_buf_text(&status), "\nUid:", &search->facts->owner);
}

static int copy_piece(int fd, uint64_t start)
{
	PT_AUTO_FD copy = memfd_create("perftap-jit", MFD_CLOEXEC);
	off_t offset = (off_t)start;

	if (copy < 0 || sendfile(copy, fd, &offset, PT_JIT_PIECE_BYTES) < 0 ||
	    lseek(copy, 0, SEEK_SET) < 0)
		return pt_errno();
	return PT_MOVE_FD(copy);
}

static int jit_map_under(int root, void *context)
{
	const struct search *search = context;
	struct pt_file_facts found = *search->facts;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", found.inner_pid);
	PT_AUTO_FD fd = pt_file_open_regular(root, path);
	int r = fd < 0 ? fd : describe(fd, &found);
	if (r < 0)
		return r;
	if (found.owner != 0 && found.owner != search->facts->owner)
		return -EPERM;
	/* An earlier process with that ID left it behind. */
	if (found.written_wall_ns + CLOCK_SLACK_NS < search->not_before_wall_ns)
		return -ESTALE;

	found.owner = search->facts->owner;
	*search->facts = found;
	return copy_piece(fd, search->request->offset);
}

static int find_jit_map(struct search *search)
{
	const struct pt_file_request *request = search->request;
	PT_AUTO_FD root = pt_roots_open(search->tid, request->cgroup);

	search->facts->owner = request->owner != PT_NO_UID ? request->owner : geteuid();
	search->facts->inner_pid = request->inner_pid ? request->inner_pid : request->pid;
	if (root >= 0 && learn_process(search))
		return jit_map_under(root, search);

	/* It is gone. Under another's root, a map with its name is its own if it is the file that
	 * was read before, or if it had no pid namespace and wrote the map in its own time. */
	if (!request->claim.inode) {
		if (search->facts->inner_pid != request->pid)
			return -ESRCH;
		search->not_before_wall_ns = request->claim.mapped_wall_ns;
	}
	PT_AUTO_FD fd = pt_roots_search(0, request->cgroup, jit_map_under, search);
	if (fd >= 0 && request->claim.inode && search->facts->inode != request->claim.inode)
		return -ESTALE;
	return PT_MOVE_FD(fd);
}

static int open_proc(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? pt_errno() : fd;
}

/* Either the sampled thread or the main one may have ended before the other. */
static uint32_t running_thread(const struct pt_file_request *request)
{
	char path[64], target[1];

	snprintf(path, sizeof(path), "/proc/%u/root", request->tid);
	return readlink(path, target, sizeof(target)) > 0 ? request->tid : request->pid;
}

int pt_find_file(const struct pt_file_request *request, struct pt_file_facts *facts)
{
	struct search search = { .request = request,
				 .facts = facts,
				 .tid = running_thread(request) };

	switch (request->kind) {
	case PT_FILE_BINARY:
		return find_binary(&search);
	case PT_FILE_DEBUG:
		return pt_roots_search(search.tid, request->cgroup, debug_under, &search);
	case PT_FILE_JIT_MAP:
		return find_jit_map(&search);
	case PT_FILE_KALLSYMS:
		return open_proc("/proc/kallsyms");
	case PT_FILE_MODULES:
		return open_proc("/proc/modules");
	default:
		return -EINVAL;
	}
}
