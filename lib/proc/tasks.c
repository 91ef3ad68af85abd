#include "proc/tasks.h"

#include <stdio.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/table.h"
#include "proc/cgroups.h"
#include "proc/space.h"
#include "proc/timeline.h"

/* A thread is still sampled after its EXIT record, while the kernel takes its memory apart. */
#define GRACE_NS (2 * PT_NS_PER_S)

#define OUTSIDER_SERIAL 1

struct name {
	uint64_t serial;
	uint32_t pid; /* Of the thread that bore it. */
	char text[];
};

/* All that has had one ID: threads and, where it was a pid, processes. */
struct holder {
	uint32_t id;
	uint32_t scan;		   /* The last in or after which sideband mentioned the thread. */
	uint32_t reviews;	   /* Those still to come. The last may free the holder. */
	struct pt_timeline names;  /* Of struct name, or NULL while unnamed. */
	struct pt_timeline spaces; /* Of struct pt_space, or NULL while nothing is mapped. */
	uint64_t thread_end_ns;	   /* When the last thread and process ended, or 0. */
	uint64_t process_end_ns;

	struct holder *process; /* Of the thread, while it is alive. */
	LIST_ENTRY(holder) siblings;
	LIST_HEAD(, holder) threads; /* The process's living ones. */

	struct pt_task task; /* The last answer about the thread, and the serials behind it. */
	uint64_t sources[3];
	char placeholder[sizeof(":-2147483648")];
};

struct holder_slot {
	uint32_t key;
	struct holder *holder;
};

struct pt_tasks {
	struct pt_spaces spaces; /* Its serials and its count of bytes serve for the rest too. */
	PT_TABLE(struct holder_slot) holders;
	struct pt_timeline reviews; /* Of holders, by when something of theirs ended. */
	struct pt_cgroups cgroups;
	uint32_t scan;
	bool scanning;
};

/*
 * Holders
 */

static struct holder *holder_get(struct pt_tasks *tasks, uint32_t id)
{
	struct holder_slot *slot = pt_table_get(&tasks->holders, &id);
	return slot ? slot->holder : NULL;
}

static int schedule_review(struct pt_tasks *tasks, struct holder *holder, uint64_t time_ns)
{
	int rc = pt_timeline_push(&tasks->reviews, time_ns, holder);

	holder->reviews += rc == 0;
	return rc;
}

/* A new one is freed after the grace period, unless a thread comes alive in it. */
static struct holder *holder_put(struct pt_tasks *tasks, uint32_t id, uint64_t time_ns)
{
	struct holder_slot *slot = pt_table_put(&tasks->holders, &id);
	if (!slot || pt_likely(slot->holder))
		return slot ? slot->holder : NULL;

	struct holder *holder = calloc(1, sizeof(*holder));
	if (!holder || schedule_review(tasks, holder, time_ns) < 0) {
		pt_table_remove(&tasks->holders, slot);
		free(holder);
		return NULL;
	}
	holder->id = id;
	snprintf(holder->placeholder, sizeof(holder->placeholder), id ? ":%d" : "swapper", (int)id);
	tasks->spaces.bytes += sizeof(*holder);
	return slot->holder = holder;
}

static void name_free(struct pt_tasks *tasks, struct name *name)
{
	if (!name)
		return;
	tasks->spaces.bytes -= sizeof(*name) + strlen(name->text) + 1;
	free(name);
}

static int holder_push(struct pt_tasks *tasks, struct holder *holder, struct pt_timeline *timeline,
		       uint64_t time_ns, void *value)
{
	if (pt_timeline_length(timeline) && schedule_review(tasks, holder, time_ns) < 0)
		return -ENOMEM;

	size_t before = pt_vec_bytes(&timeline->moments);
	int rc = pt_timeline_push(timeline, time_ns, value);
	tasks->spaces.bytes += pt_vec_bytes(&timeline->moments) - before;
	return rc;
}

static size_t timelines_bytes(const struct holder *holder)
{
	return pt_vec_bytes(&holder->names.moments) + pt_vec_bytes(&holder->spaces.moments);
}

/* Frees the names and spaces that had been replaced by that time, or `all` of them. */
static void holder_trim(struct pt_tasks *tasks, struct holder *holder, uint64_t time_ns, bool all)
{
	size_t successor = all ? 0 : 1;

	tasks->spaces.bytes -= timelines_bytes(holder);
	while (pt_timeline_reached(&holder->names, successor, time_ns))
		name_free(tasks, pt_timeline_shift(&holder->names));
	while (pt_timeline_reached(&holder->spaces, successor, time_ns))
		pt_space_free(&tasks->spaces, pt_timeline_shift(&holder->spaces));
	tasks->spaces.bytes += timelines_bytes(holder);
}

static void holder_free(struct pt_tasks *tasks, struct holder *holder)
{
	holder_trim(tasks, holder, UINT64_MAX, true);
	tasks->spaces.bytes -= sizeof(*holder);
	free(holder);
}

/* `text` is NULL for a thread with no name. */
static int set_name(struct pt_tasks *tasks, struct holder *thread, const char *text,
		    uint64_t time_ns)
{
	struct name *name = pt_timeline_newest(&thread->names);
	uint32_t pid = thread->process->id;

	if (name ? text && name->pid == pid && pt_streq(name->text, text) : !text)
		return 0;

	name = NULL;
	if (text) {
		size_t size = strlen(text) + 1;

		name = malloc(sizeof(*name) + size);
		if (!name)
			return -ENOMEM;
		*name = (struct name){ .serial = ++tasks->spaces.last_serial, .pid = pid };
		memcpy(name->text, text, size);
		tasks->spaces.bytes += sizeof(*name) + size;
	}

	int rc = holder_push(tasks, thread, &thread->names, time_ns, name);
	if (rc < 0)
		name_free(tasks, name);
	return rc;
}

/* Takes over `space`, which may be NULL. */
static int set_space(struct pt_tasks *tasks, struct holder *process, struct pt_space *space,
		     uint64_t time_ns)
{
	if (!space && !pt_timeline_newest(&process->spaces))
		return 0;

	int rc = holder_push(tasks, process, &process->spaces, time_ns, space);
	if (rc < 0)
		pt_space_free(&tasks->spaces, space);
	return rc;
}

/*
 * Lives
 */

static int end_thread(struct pt_tasks *tasks, struct holder *thread, uint64_t time_ns)
{
	struct holder *process = thread->process;
	if (!process)
		return 0;

	if (schedule_review(tasks, thread, time_ns) < 0 ||
	    (process != thread && schedule_review(tasks, process, time_ns) < 0))
		return -ENOMEM;
	LIST_REMOVE(thread, siblings);
	thread->process = NULL;
	thread->thread_end_ns = time_ns;
	if (LIST_EMPTY(&process->threads))
		process->process_end_ns = time_ns;
	return 0;
}

/* Ends the program that a pid runs, with the threads whose EXIT was lost. Nor does a thread that
 * calls exec get one, though it gives up its ID for the pid. */
static int end_program(struct pt_tasks *tasks, uint32_t pid, uint64_t time_ns)
{
	struct holder *process = holder_get(tasks, pid);
	if (!process)
		return 0;

	while (!LIST_EMPTY(&process->threads))
		if (end_thread(tasks, LIST_FIRST(&process->threads), time_ns) < 0)
			return -ENOMEM;
	process->process_end_ns = process->thread_end_ns = 0;
	return set_space(tasks, process, NULL, time_ns);
}

/* The record's thread, alive in the record's process. NULL without memory. */
static struct holder *mention(struct pt_tasks *tasks, const struct pt_sideband *record)
{
	uint64_t time_ns = record->time_ns;
	struct holder *process = holder_put(tasks, record->pid, time_ns);
	struct holder *thread = process ? holder_put(tasks, record->tid, time_ns) : NULL;
	if (!thread)
		return NULL;

	thread->scan = tasks->scan;
	if (thread->process == process)
		return thread;

	/* An ID that turns up again after its end has been reused, and the FORK was lost. */
	bool new_process = process->process_end_ns && process->process_end_ns < time_ns;
	bool new_thread =
		thread->process || (thread->thread_end_ns && thread->thread_end_ns < time_ns);

	if (end_thread(tasks, thread, time_ns) < 0 ||
	    (new_process && set_space(tasks, process, NULL, time_ns) < 0))
		return NULL;
	process->process_end_ns = 0;
	thread->process = process;
	LIST_INSERT_HEAD(&process->threads, thread, siblings);
	return new_thread && set_name(tasks, thread, NULL, time_ns) < 0 ? NULL : thread;
}

/* A late record must not bring back a thread that has exited since. */
static int restore_end(struct pt_tasks *tasks, struct holder *thread, uint64_t time_ns)
{
	if (thread->thread_end_ns > time_ns)
		return end_thread(tasks, thread, thread->thread_end_ns);
	return 0;
}

static int apply_fork(struct pt_tasks *tasks, const struct pt_sideband *fork)
{
	bool new_process = fork->pid != fork->task.parent_pid;

	if (new_process && fork->pid == fork->tid &&
	    end_program(tasks, fork->pid, fork->time_ns) < 0)
		return -ENOMEM;

	struct holder *thread = mention(tasks, fork);
	if (!thread)
		return -ENOMEM;

	const struct holder *parent = holder_get(tasks, fork->task.parent_tid);
	const struct name *name = parent ? pt_timeline_at(&parent->names, fork->time_ns) : NULL;
	if (set_name(tasks, thread, name ? name->text : NULL, fork->time_ns) < 0)
		return -ENOMEM;

	/* perf sets FORK_EXEC on what it makes up for running processes, and lists their maps. */
	if (!new_process || fork->pid != fork->tid || (fork->misc & PERF_RECORD_MISC_FORK_EXEC))
		return 0;

	parent = holder_get(tasks, fork->task.parent_pid);
	const struct pt_space *origin =
		parent ? pt_timeline_at(&parent->spaces, fork->time_ns) : NULL;
	if (!origin)
		return 0;

	struct pt_space *space = pt_space_new(&tasks->spaces, origin);
	return space ? set_space(tasks, thread, space, fork->time_ns) : -ENOMEM;
}

static int apply_comm(struct pt_tasks *tasks, const struct pt_sideband *comm)
{
	if ((comm->misc & PERF_RECORD_MISC_COMM_EXEC) &&
	    end_program(tasks, comm->pid, comm->time_ns) < 0)
		return -ENOMEM;

	struct holder *thread = mention(tasks, comm);
	if (!thread || set_name(tasks, thread, comm->comm.name, comm->time_ns) < 0)
		return -ENOMEM;
	return restore_end(tasks, thread, comm->time_ns);
}

static int apply_exit(struct pt_tasks *tasks, const struct pt_sideband *exit)
{
	struct holder *thread = holder_get(tasks, exit->tid);
	return thread ? end_thread(tasks, thread, exit->time_ns) : 0;
}

static int add_mapping(struct pt_tasks *tasks, struct holder *process,
		       const struct pt_sideband *mmap)
{
	struct pt_space *space = pt_timeline_newest(&process->spaces);

	/* A JIT reports its memory again whenever it has written to it. */
	if (space && (tasks->scanning || pt_streq(mmap->mmap.path, "//anon")) &&
	    pt_space_holds(space, &mmap->mmap))
		return 0;
	if (space && !pt_space_overlaps(space, &mmap->mmap))
		return pt_space_map(&tasks->spaces, space, mmap);

	struct pt_space *next = pt_space_new(&tasks->spaces, space);
	if (!next)
		return -ENOMEM;
	if (space)
		next->image = space->image;
	if (pt_space_map(&tasks->spaces, next, mmap) < 0) {
		pt_space_free(&tasks->spaces, next);
		return -ENOMEM;
	}
	return set_space(tasks, process, next, mmap->time_ns);
}

static int apply_mmap(struct pt_tasks *tasks, const struct pt_sideband *mmap)
{
	unsigned mode = mmap->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    (mmap->misc & PERF_RECORD_MISC_MMAP_DATA))
		return 0;
	if (mode == PERF_RECORD_MISC_KERNEL || mmap->pid == PT_NO_PID)
		return pt_objects_track_kernel(tasks->spaces.objects, mmap);

	if (!mmap->pid) /* Outside our pid namespace, where all processes look alike. */
		return 0;

	struct holder *thread = mention(tasks, mmap);
	if (!thread || add_mapping(tasks, thread->process, mmap) < 0)
		return -ENOMEM;
	return restore_end(tasks, thread, mmap->time_ns);
}

static int end_scan(struct pt_tasks *tasks, uint64_t time_ns)
{
	if (!tasks->scanning)
		return 0;
	tasks->scanning = false;

	pt_cgroups_end_scan(&tasks->cgroups, time_ns);
	pt_for_each(slot, &tasks->holders)
		if (slot->holder->scan != tasks->scan &&
		    end_thread(tasks, slot->holder, time_ns) < 0)
			return -ENOMEM;
	return 0;
}

/*
 * The interface
 */

int pt_tasks_new(struct pt_objects *objects, struct pt_tasks **ret)
{
	struct pt_tasks *tasks = calloc(1, sizeof(*tasks));
	if (!tasks)
		return -ENOMEM;

	tasks->spaces.objects = objects;
	tasks->spaces.last_serial = OUTSIDER_SERIAL;
	*ret = tasks;
	return 0;
}

void pt_tasks_free(struct pt_tasks *tasks)
{
	if (!tasks)
		return;
	pt_for_each(slot, &tasks->holders)
		holder_free(tasks, slot->holder);
	pt_table_clear(&tasks->holders);
	pt_cgroups_clear(&tasks->cgroups);
	pt_vec_clear(&tasks->reviews.moments);
	free(tasks);
}

int pt_tasks_apply(struct pt_tasks *tasks, const struct pt_sideband *sideband)
{
	switch (sideband->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(tasks, sideband);
	case PERF_RECORD_COMM:
		return sideband->pid ? apply_comm(tasks, sideband) : 0;
	case PERF_RECORD_FORK:
		return sideband->pid ? apply_fork(tasks, sideband) : 0;
	case PERF_RECORD_EXIT:
		return apply_exit(tasks, sideband);
	case PERF_RECORD_KSYMBOL:
		return pt_objects_track_kernel(tasks->spaces.objects, sideband);
	case PERF_RECORD_CGROUP:
		return pt_cgroups_add(&tasks->cgroups, sideband->cgroup.id, sideband->cgroup.path);
	case PT_RECORD_SCAN_BEGIN:
		tasks->scan++;
		tasks->scanning = true;
		pt_cgroups_begin_scan(&tasks->cgroups);
		return 0;
	case PT_RECORD_SCAN_END:
		return end_scan(tasks, sideband->time_ns);
	default:
		return 0;
	}
}

/* NULL also if the name was that of another process's thread. */
static const struct name *name_at(const struct holder *thread, uint32_t pid, uint64_t time_ns)
{
	const struct name *name = pt_timeline_at(&thread->names, time_ns);
	return name && (name->pid == pid || pid == PT_NO_PID) ? name : NULL;
}

const struct pt_task *pt_tasks_find(struct pt_tasks *tasks, uint32_t pid, uint32_t tid,
				    uint64_t time_ns)
{
	struct holder *thread = holder_put(tasks, tid, time_ns);
	struct holder *process = pid == tid ? thread : holder_put(tasks, pid, time_ns);
	if (!thread || !process)
		return NULL;

	const struct name *comm = name_at(thread, pid, time_ns);
	const struct name *leader = pid == tid ? comm : name_at(process, pid, time_ns);
	struct pt_space *space = pt_timeline_at(&process->spaces, time_ns);
	const uint64_t sources[] = { comm ? comm->serial : 0, leader ? leader->serial : 0,
				     space ? space->serial : 0 };
	struct pt_task *task = &thread->task;

	if (!task->serial || task->pid != pid ||
	    !pt_key_equal(sources, thread->sources, sizeof(sources))) {
		memcpy(thread->sources, sources, sizeof(sources));
		task->serial = ++tasks->spaces.last_serial;
	}
	task->pid = pid;
	task->tid = tid;
	task->comm = comm ? comm->text : thread->placeholder;
	task->process = leader ? leader->text : process->placeholder;
	task->space = space;
	return task;
}

const struct pt_task *pt_tasks_find_sampled(struct pt_tasks *tasks, const struct pt_event *event,
					    const struct pt_sample *sample)
{
	static const struct pt_task outsider = { OUTSIDER_SERIAL, PT_NO_PID, PT_NO_PID };
	bool in_user_mode = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	/* It shows as 0, like the idle task. Only timers heed exclude_idle. */
	if (!sample->pid && (in_user_mode || (event->timer && event->attr.exclude_idle)))
		return &outsider;
	return pt_tasks_find(tasks, sample->pid, sample->tid, sample->time_ns);
}

bool pt_tasks_alive(struct pt_tasks *tasks, uint32_t tid)
{
	const struct holder *thread = holder_get(tasks, tid);
	return thread && thread->process;
}

const char *pt_tasks_cgroup(struct pt_tasks *tasks, uint64_t id)
{
	return pt_cgroups_path(&tasks->cgroups, id);
}

void pt_tasks_forget(struct pt_tasks *tasks, uint64_t before_ns)
{
	if (before_ns < GRACE_NS)
		return;
	before_ns -= GRACE_NS;

	while (pt_timeline_reached(&tasks->reviews, 0, before_ns)) {
		struct holder *holder = pt_timeline_shift(&tasks->reviews);

		if (--holder->reviews || holder->process || !LIST_EMPTY(&holder->threads)) {
			holder_trim(tasks, holder, before_ns, false);
			continue;
		}
		pt_table_remove(&tasks->holders, pt_table_get(&tasks->holders, &holder->id));
		holder_free(tasks, holder);
	}
	if (tasks->holders.count < tasks->holders.base.capacity / 4)
		pt_table_reindex(&tasks->holders);
	pt_cgroups_forget(&tasks->cgroups, before_ns);
}

size_t pt_tasks_bytes(const struct pt_tasks *tasks)
{
	return sizeof(*tasks) + tasks->spaces.bytes + pt_table_bytes(&tasks->holders) +
	       pt_cgroups_bytes(&tasks->cgroups) + pt_vec_bytes(&tasks->reviews.moments);
}
