#include "softlbr/watch.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/vec.h"
#include "perf/ring.h"
#include "perf/sys.h"

#define RING_BYTES (128 * PT_KIB)

struct cpu {
	int number, fd;
	struct pt_ring ring;
};

struct pt_watch {
	struct perf_event_attr attr;
	struct pt_layout layout;
	int epoll;
	PT_VEC(struct cpu) cpus;
	PT_VEC(int) events;
	struct pt_ring_scratch scratch;
};

static int fail_to_open(struct pt_error *err, int code)
{
	const char *cure = "";

	if (code == -EACCES || code == -EPERM)
		cure = "; run as root, or lower kernel.perf_event_paranoid";
	if (code == -EMFILE)
		cure = "; -p takes one for each thread and CPU, so raise `ulimit -n` or use --unit";
	return pt_fail(err, code == -EINVAL ? -ENOTSUP : code, "cannot open a perf event: %s%s",
		       strerror(-code), cure);
}

/* The ring belongs to an idle event of our own, as any of the targets' may end. */
static int add_cpu(struct pt_watch *watch, int number)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = true,
					.use_clockid = true,
					.clockid = CLOCK_MONOTONIC };
	struct epoll_event readable = { .events = EPOLLIN };

	if (pt_vec_reserve(&watch->cpus, 1) < 0)
		return -ENOMEM;

	int fd = pt_sys_event_open(&attr, 0, number, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;

	struct cpu *cpu = &watch->cpus.items[watch->cpus.count++];
	*cpu = (struct cpu){ .number = number, .fd = fd };

	int r = pt_ring_map(&cpu->ring, fd, RING_BYTES);
	if (r == 0 && epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &readable) < 0)
		r = pt_errno();
	return r;
}

int pt_watch_new(uint64_t period_ns, struct pt_watch **ret, struct pt_error *err)
{
	struct rlimit files;

	/* Each thread takes a descriptor for each CPU. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);

	PT_AUTO(pt_watch) watch = calloc(1, sizeof(*watch));
	if (!watch)
		return pt_fail_memory(err);
	watch->attr = (struct perf_event_attr){
		.size = sizeof(watch->attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CGROUP,
		.sample_id_all = true,
		.wakeup_events = 1,
		.exclude_kernel = true,
		.mmap = true,
		.mmap2 = true,
		.mmap_data = true,
		.comm = true,
		.task = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	pt_layout_init(&watch->layout, &watch->attr);

	watch->epoll = epoll_create1(EPOLL_CLOEXEC);
	int r = watch->epoll < 0 ? pt_errno() : 0;
	for (int cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); r == 0 && cpu < count; cpu++)
		r = add_cpu(watch, cpu);
	if (r < 0)
		return fail_to_open(err, r);
	*ret = PT_MOVE(watch);
	return 0;
}

void pt_watch_free(struct pt_watch *watch)
{
	if (!watch)
		return;
	pt_for_each(fd, &watch->events)
		pt_close(fd);
	pt_for_each(cpu, &watch->cpus) {
		pt_ring_clear(&cpu->ring);
		pt_close(&cpu->fd);
	}
	pt_vec_clear(&watch->events);
	pt_vec_clear(&watch->cpus);
	pt_close(&watch->epoll);
	free(watch);
}

static int add_target(struct pt_watch *watch, int target, unsigned long flags)
{
	if (pt_vec_reserve(&watch->events, watch->cpus.count) < 0)
		return -ENOMEM;
	pt_for_each(cpu, &watch->cpus) {
		int fd = pt_sys_event_open(&watch->attr, target, cpu->number,
					   flags | PERF_FLAG_FD_CLOEXEC);
		if (fd == -ENODEV) /* The CPU is offline. */
			continue;
		if (fd < 0)
			return fd;
		watch->events.items[watch->events.count++] = fd;

		int r = pt_sys_event_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd);
		if (r < 0)
			return r;
	}
	return 0;
}

int pt_watch_add_process(struct pt_watch *watch, uint32_t pid, bool from_exec, struct pt_error *err)
{
	PT_SCOPED(pt_buf) names = {};
	char path[32];

	watch->attr.inherit = true;
	watch->attr.disabled = watch->attr.enable_on_exec = from_exec;
	snprintf(path, sizeof(path), "/proc/%u/task", pid);

	int r = pt_sys_list(path, &names);
	if (r < 0)
		return pt_fail(err, r, "cannot list the threads of %u: %s", pid, strerror(-r));
	for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1) {
		r = add_target(watch, (int)strtol(names.data + at, NULL, 10), 0);
		if (r < 0 && r != -ESRCH)
			return fail_to_open(err, r);
	}
	return 0;
}

int pt_watch_add_cgroup(struct pt_watch *watch, int folder_fd, struct pt_error *err)
{
	int r = add_target(watch, folder_fd, PERF_FLAG_PID_CGROUP);
	return r < 0 ? fail_to_open(err, r) : 0;
}

int pt_watch_fd(const struct pt_watch *watch)
{
	return watch->epoll;
}

static void hand_over(struct pt_watch *watch, const struct perf_event_header *record,
		      struct pt_watch_sink *sink)
{
	struct pt_sideband sideband;
	struct pt_sample sample;

	if (record->type != PERF_RECORD_SAMPLE) {
		if (pt_sideband_decode(&watch->layout, record, &sideband) == 0)
			sink->sideband(sink, &sideband);
	} else if (pt_sample_decode(&watch->layout, record, &sample) == 0) {
		sink->tick(sink, &(struct pt_tick){ sample.pid, sample.tid, sample.time_ns,
						    sample.cgroup });
	}
}

void pt_watch_drain(struct pt_watch *watch, struct pt_watch_sink *sink)
{
	pt_for_each(cpu, &watch->cpus) {
		const struct perf_event_header *header;
		struct pt_ring *ring = &cpu->ring;
		uint64_t end = pt_ring_head(ring);

		for (uint64_t at = ring->tail; at < end && (header = pt_ring_peek(ring, at, end));
		     at += header->size)
			hand_over(watch, pt_ring_record(ring, header, &watch->scratch), sink);
		/* The kernel tells of a loss only with its next record, which may be too late. */
		if (pt_ring_release(ring, end))
			sink->sideband(sink, &(struct pt_sideband){ .type = PERF_RECORD_LOST });
	}
}
