#include "privsep/opener_scan.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/parse.h"
#include "event/open.h"
#include "opener/maps.h"
#include "opener/protocol.h"
#include "perf/encode.h"

#define STEP_NS (5 * PT_NS_PER_MS)

/* Among the flags in /proc/PID/stat. */
#define TASK_EXITING 0x4
#define TASK_KERNEL_THREAD 0x200000

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(PT_MOVE(*folder));
}

void pt_scan_clear(struct pt_scan *scan)
{
	if (scan->cgroups)
		fts_close(PT_MOVE(scan->cgroups));
	close_folder(&scan->processes);
	close_folder(&scan->threads);
	pt_buf_clear(&scan->text);
	scan->error = 0;
}

/* Most failures mean that a thread has gone, or is not ours to see. These would leave out one that
 * is there, and it would be taken for gone. */
static void note_shortage(struct pt_scan *scan)
{
	if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
		scan->error = pt_errno();
}

void pt_scan_start(struct pt_scan *scan)
{
	char *roots[] = { (char *)pt_cgroup_root(), NULL };
	struct statfs mount;

	pt_scan_clear(scan);
	scan->cgroup_root_length = strlen(roots[0]);
	if (statfs(roots[0], &mount) == 0 && mount.f_type == CGROUP2_SUPER_MAGIC)
		scan->cgroups =
			fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	if (!scan->skip_processes && !(scan->processes = opendir("/proc")))
		scan->error = pt_errno();
	scan->skip_processes = false;
}

static void next_cgroup(struct pt_scan *scan, struct pt_buf *out)
{
	const FTSENT *entry = fts_read(scan->cgroups);

	if (!entry) {
		fts_close(PT_MOVE(scan->cgroups));
		return;
	}
	if (entry->fts_info != FTS_D || entry->fts_pathlen >= PATH_MAX)
		return;

	struct pt_sideband record = { .type = PERF_RECORD_CGROUP, .time_ns = pt_now_ns() };
	record.cgroup.id = entry->fts_ino;
	record.cgroup.path = entry->fts_level ? entry->fts_path + scan->cgroup_root_length : "/";
	pt_sideband_encode(&pt_scan_layout, &record, out);
}

/* The next process or thread in a folder of /proc. At the end, closes it and returns 0. */
static uint32_t next_id(DIR **folder)
{
	uint64_t id;

	for (const struct dirent *entry; (entry = readdir(*folder));)
		if (pt_parse_u64(entry->d_name, &id) == 0)
			return id;
	close_folder(folder);
	return 0;
}

static void next_process(struct pt_scan *scan)
{
	char path[32];

	scan->pid = next_id(&scan->processes);
	scan->maps_read = false;
	snprintf(path, sizeof(path), "/proc/%u/task", scan->pid);
	if (scan->pid && !(scan->threads = opendir(path)))
		note_shortage(scan);
}

/* Into scan->text. */
static bool read_thread_file(struct pt_scan *scan, uint32_t tid, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "%u/%s", tid, name);
	PT_AUTO_FD fd = openat(dirfd(scan->threads), path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		note_shortage(scan);
	pt_buf_truncate(&scan->text, 0);
	return fd >= 0 && pt_read_all(fd, &scan->text) == 0 && scan->text.size;
}

static void add_mappings(struct pt_scan *scan, uint32_t tid, struct pt_buf *out)
{
	struct pt_sideband record = { .type = PERF_RECORD_MMAP2,
				      .misc = PERF_RECORD_MISC_USER,
				      .pid = scan->pid,
				      .tid = tid,
				      .time_ns = pt_now_ns() };

	scan->maps_read = read_thread_file(scan, tid, "maps");
	for (char *rest = scan->maps_read ? scan->text.data : NULL; rest;)
		if (pt_maps_parse_line(strsep(&rest, "\n"), &record.mmap) &&
		    (record.mmap.prot & PROT_EXEC))
			pt_sideband_encode(&pt_scan_layout, &record, out);
}

/* TID (NAME) STATE PPID PGRP SESSION TTY TPGID FLAGS ..., where the name may hold anything. */
static bool parse_stat(char *text, const char **ret_name, uint64_t *ret_flags)
{
	char *open = strchr(text, '('), *at = strrchr(text, ')');

	if (!open || !at || at < open)
		return false;
	*at++ = '\0';
	for (int field = 0; at && field < 6; field++)
		at = *at ? strchr(at + 1, ' ') : NULL;
	*ret_name = open + 1;
	*ret_flags = at ? strtoull(at, NULL, 10) : 0;
	return at;
}

static void next_thread(struct pt_scan *scan, struct pt_buf *out)
{
	/* The time comes first, so that a change during the reading is applied on top of it. */
	struct pt_sideband record = { .type = PERF_RECORD_COMM,
				      .pid = scan->pid,
				      .tid = next_id(&scan->threads),
				      .time_ns = pt_now_ns() };
	struct stat folder;
	uint64_t flags;

	if (!record.tid || !read_thread_file(scan, record.tid, "stat") ||
	    !parse_stat(scan->text.data, &record.comm.name, &flags))
		return;

	/* An exiting thread may have sent its EXIT already, and must not come back. But a main
	 * thread that others outlive still names the process: its folder has a link for each. */
	if ((flags & TASK_EXITING) &&
	    (record.tid != record.pid || fstat(dirfd(scan->threads), &folder) < 0 ||
	     folder.st_nlink <= 3))
		return;
	pt_sideband_encode(&pt_scan_layout, &record, out);
	if (!scan->maps_read && !(flags & (TASK_EXITING | TASK_KERNEL_THREAD)))
		add_mappings(scan, record.tid, out);
}

int pt_scan_step(struct pt_scan *scan, struct pt_buf *out, struct pt_error *err)
{
	uint64_t end_ns = pt_now_ns() + STEP_NS;

	while (!scan->error) {
		if (scan->cgroups) {
			next_cgroup(scan, out);
		} else if (scan->threads) {
			next_thread(scan, out);
		} else if (scan->processes) {
			next_process(scan);
		} else {
			pt_scan_clear(scan);
			return 0;
		}
		if (out->error || scan->text.error)
			return pt_fail_memory(err);
		if (!scan->error && pt_now_ns() >= end_ns)
			return 1;
	}
	return pt_fail(err, scan->error, "cannot read /proc: %s", strerror(-scan->error));
}
