#include "opener/roots.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/error.h"
#include "event/open.h"

#define MAX_KEPT 64
#define MAX_MEMBERS 4
#define FILEID_KERNFS 0xfe
#define ROOT_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

/* A process has one set, since threads that are stuck on a file system outlive the service. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept {
	uint64_t cgroup, mount_ns;
	uint64_t used_ns; /* 0 for a free slot. */
	int fd;
} kept[MAX_KEPT];

static uint64_t mount_ns_of(uint32_t tid)
{
	char path[64];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/%u/ns/mnt", tid);
	return stat(path, &st) == 0 ? st.st_ino : 0;
}

/* Puts `new` in a slot, and returns the descriptor that was there, to be closed with no lock. */
static int replace(struct kept *slot, struct kept new)
{
	int old = slot->used_ns ? slot->fd : -1;

	*slot = new;
	return old;
}

static void keep(int root, uint64_t cgroup, uint64_t mount_ns)
{
	PT_AUTO_FD fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
	struct kept *slot = kept;

	if (fd < 0)
		return;
	pthread_mutex_lock(&lock);
	for (struct kept *at = kept; at < kept + MAX_KEPT; at++) {
		bool same = at->cgroup == cgroup && at->mount_ns == mount_ns;

		if (same || at->used_ns < slot->used_ns)
			slot = at;
		if (same)
			break;
	}
	fd = replace(slot, (struct kept){ cgroup, mount_ns, pt_now_ns(), fd });
	pthread_mutex_unlock(&lock);
}

void pt_roots_expire(void)
{
	uint64_t now = pt_now_ns();

	for (struct kept *slot = kept; slot < kept + MAX_KEPT; slot++) {
		PT_AUTO_FD old = -1;

		pthread_mutex_lock(&lock);
		if (slot->used_ns + PT_ROOTS_KEEP_NS <= now)
			old = replace(slot, (struct kept){ 0 });
		pthread_mutex_unlock(&lock);
	}
}

int pt_roots_open(uint32_t tid, uint64_t cgroup)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/root", tid);
	int root = open(path, ROOT_FLAGS);
	if (root < 0)
		return pt_errno();

	/* To keep a root of the host's own namespace would keep it from being unmounted. */
	uint64_t mount_ns = mount_ns_of(tid);
	if (mount_ns && mount_ns != mount_ns_of(1) && mount_ns != mount_ns_of(getpid()))
		keep(root, cgroup, mount_ns);
	return root;
}

static int open_kept(const struct kept *slot, uint64_t cgroup)
{
	int fd = -ENOENT;

	pthread_mutex_lock(&lock);
	if (slot->used_ns && slot->cgroup == cgroup)
		fd = fcntl(slot->fd, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_unlock(&lock);
	return fd;
}

/* A cgroup's ID is the file handle of its folder. */
static int open_cgroup(uint64_t id)
{
	PT_AUTO_FD mount = id ? open(pt_cgroup_root(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	union {
		struct file_handle handle;
		char bytes[sizeof(struct file_handle) + sizeof(id)];
	} key = { .handle = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	struct statfs fs;

	memcpy(key.bytes + sizeof(key.handle), &id, sizeof(id));
	if (mount < 0 || fstatfs(mount, &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
		return -1;
	return open_by_handle_at(mount, &key.handle, ROOT_FLAGS);
}

static size_t list_members(uint64_t cgroup, uint32_t pids[MAX_MEMBERS])
{
	PT_AUTO_FD folder = open_cgroup(cgroup);
	PT_AUTO_FD fd = folder < 0 ? -1 : openat(folder, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	char text[16 * MAX_MEMBERS] = "", *at = text;
	size_t count = 0;

	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
		while (count < MAX_MEMBERS && (pids[count] = strtoul(at, &at, 10)))
			count++;
	return count;
}

struct search {
	pt_root_visitor *visit;
	void *context;
	int result;
};

/* Takes over `fd`. */
static bool found_under(struct search *search, int fd)
{
	PT_AUTO_FD root = fd;
	int r = root < 0 ? -ENOENT : search->visit(root, search->context);

	if (r >= 0 || search->result == -ENOENT)
		search->result = r;
	return r >= 0;
}

int pt_roots_search(uint32_t tid, uint64_t cgroup, pt_root_visitor *visit, void *context)
{
	struct search search = { visit, context, -ENOENT };
	uint32_t members[MAX_MEMBERS];

	if (found_under(&search, pt_roots_open(tid, cgroup)))
		return search.result;
	for (const struct kept *slot = kept; slot < kept + MAX_KEPT; slot++)
		if (found_under(&search, open_kept(slot, cgroup)))
			return search.result;
	for (size_t i = 0, count = list_members(cgroup, members); i < count; i++)
		if (found_under(&search, pt_roots_open(members[i], cgroup)))
			return search.result;
	/* Under systemd, our own view of the host has parts hidden. */
	if (!found_under(&search, open("/proc/1/root", ROOT_FLAGS)))
		found_under(&search, open("/", ROOT_FLAGS));
	return search.result;
}
