#include "softlbr/sampler.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/table.h"

#define MAX_TICKS 256
#define MAX_PROCESSES 1024
#define MAX_THREADS 65536
#define MAX_BATCH_NS (5 * PT_NS_PER_MS)
#define AFTER_FORK_NS PT_NS_PER_S
#define AFTER_STRAY_SIGNAL_NS (60 * PT_NS_PER_S)

struct process {
	uint32_t key; /* The pid. */
	bool named;   /* The output knows of it. */
	bool current; /* `maps` can be relied on. */
	struct pt_maps maps;
};

struct thread {
	uint32_t key; /* The tid. */
	bool named;
	bool met; /* We have looked for children whose birth we missed. */
	uint64_t forked_ns, stray_signal_ns;
};

struct ticks {
	size_t count;
	struct pt_tick items[MAX_TICKS];
};

struct pt_sampler {
	struct pt_watch_sink sink;
	struct pt_watch *watch;
	struct pt_output *output;
	struct pt_emulator *emulator;
	struct pt_pace pace;
	size_t depth;
	uint32_t own_pid;

	PT_TABLE(struct process) processes;
	PT_TABLE(struct thread) threads;
	struct ticks due;

	struct pt_tick tick; /* The one being served. */
	struct pt_run run;
	struct pt_sampler_totals totals;
	uint64_t unserved_ns; /* The CPU time of the ticks since one was last served. */
};

static void on_tick(struct pt_watch_sink *sink, const struct pt_tick *tick)
{
	struct pt_sampler *sampler = pt_container_of(sink, struct pt_sampler, sink);

	if (tick->pid == sampler->own_pid || !tick->tid) /* 0: outside our pid namespace. */
		return;
	sampler->totals.cpu_ns += sampler->pace.tick_ns;
	if (sampler->due.count < MAX_TICKS)
		sampler->due.items[sampler->due.count++] = *tick;
}

static void forget_process(struct pt_sampler *sampler, struct process *process)
{
	pt_maps_clear(&process->maps);
	pt_table_remove(&sampler->processes, process);
}

static void forget_all(struct pt_sampler *sampler)
{
	pt_for_each(process, &sampler->processes)
		pt_maps_clear(&process->maps);
	pt_table_clear(&sampler->processes);
	pt_table_clear(&sampler->threads);
}

/* Records only ever make us look again, so their order does not matter. */
static void on_sideband(struct pt_watch_sink *sink, const struct pt_sideband *record)
{
	struct pt_sampler *sampler = pt_container_of(sink, struct pt_sampler, sink);
	struct process *process = pt_table_get(&sampler->processes, &record->pid);
	struct thread *thread = pt_table_get(&sampler->threads, &record->tid);

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		if (process && !pt_maps_survive(&process->maps, &record->mmap))
			process->current = false;
		break;
	case PERF_RECORD_COMM:
		if (thread)
			thread->named = false;
		if (process && record->misc & PERF_RECORD_MISC_COMM_EXEC)
			forget_process(sampler, process);
		break;
	case PERF_RECORD_FORK:
		if (record->pid == record->task.parent_pid)
			break;
		if (process)
			forget_process(sampler, process);
		thread = pt_table_put(&sampler->threads, &record->task.parent_tid);
		if (thread)
			thread->forked_ns = record->time_ns;
		break;
	case PERF_RECORD_EXIT:
		if (thread)
			pt_table_remove(&sampler->threads, thread);
		if (process && record->tid == record->pid)
			forget_process(sampler, process);
		break;
	case PERF_RECORD_LOST:
		forget_all(sampler);
		break;
	default:
		break;
	}
}

int pt_sampler_new(struct pt_watch *watch, struct pt_output *output, const struct pt_pace *pace,
		   size_t depth, struct pt_sampler **ret, struct pt_error *err)
{
	PT_AUTO(pt_sampler) sampler = calloc(1, sizeof(*sampler));
	if (!sampler)
		return pt_fail_memory(err);
	sampler->sink = (struct pt_watch_sink){ on_tick, on_sideband };
	sampler->watch = watch;
	sampler->output = output;
	sampler->pace = *pace;
	sampler->depth = depth;
	sampler->own_pid = getpid();

	int r = pt_emulator_new(&sampler->emulator, err);
	if (r < 0)
		return r;
	*ret = PT_MOVE(sampler);
	return 0;
}

void pt_sampler_free(struct pt_sampler *sampler)
{
	if (!sampler)
		return;
	forget_all(sampler);
	pt_emulator_free(sampler->emulator);
	free(sampler);
}

const struct pt_sampler_totals *pt_sampler_totals(const struct pt_sampler *sampler)
{
	return &sampler->totals;
}

/* The process being served, with its present mappings; or NULL. */
static struct process *refresh(struct pt_sampler *sampler)
{
	struct process *process = pt_table_put(&sampler->processes, &sampler->tick.pid);
	PT_SCOPED(pt_maps) maps = {};

	if (!process)
		return NULL;
	process->maps.tid = sampler->tick.tid;
	if (process->current)
		return process;
	if (pt_maps_read(&maps, sampler->tick.tid) < 0 || !maps.regions.count) {
		forget_process(sampler, process);
		return NULL;
	}
	pt_maps_inherit(&maps, &process->maps);

	struct pt_maps old = process->maps;
	process->maps = maps;
	maps = old;
	process->current = true;
	return process;
}

/* Tells the output whatever it does not know of the thread being served. */
static void describe(struct pt_sampler *sampler, struct process *process, uint64_t time_ns)
{
	const struct pt_tick *tick = &sampler->tick;
	struct thread *thread = pt_table_put(&sampler->threads, &tick->tid);

	if (!process->named)
		pt_output_thread(sampler->output, tick->pid, tick->pid, true, time_ns);
	if (thread && !thread->named && (process->named || tick->tid != tick->pid))
		pt_output_thread(sampler->output, tick->pid, tick->tid, false, time_ns);
	process->named = true;
	if (thread)
		thread->named = true;

	pt_for_each(region, &process->maps.regions) {
		if (region->map.prot & PROT_EXEC && !region->described)
			pt_output_code(sampler->output, tick->pid, &process->maps, &region->map,
				       time_ns);
		region->described = true;
	}
}

static void run_ahead(void *sampler_ptr, struct pt_cpu *cpu)
{
	struct pt_sampler *sampler = sampler_ptr;

	pt_watch_drain(sampler->watch, &sampler->sink);

	struct process *process = refresh(sampler);
	if (!process)
		return;

	const struct pt_pager pager = pt_maps_pager(&process->maps);
	pt_emulator_run(sampler->emulator, cpu, &pager, sampler->depth, &sampler->run);
}

static bool is_within(uint64_t time_ns, uint64_t span_ns)
{
	return time_ns && pt_now_ns() - time_ns < span_ns;
}

/* The kernel does not discard an ignored signal that comes by way of a traced thread. If that
 * thread is stopped it wakes another, whose call may fail with EINTR, and we could not mend that.
 */
static bool expects_stray_signal(struct pt_sampler *sampler, const struct pt_status *status)
{
	if (status->threads == 1)
		return false;

	struct thread *thread = pt_table_put(&sampler->threads, &sampler->tick.tid);
	PT_SCOPED(pt_buf) children = {};

	if (!thread)
		return true;
	if (!thread->met && pt_thread_file_read(thread->key, "children", &children) == 0 &&
	    children.size)
		thread->forked_ns = pt_now_ns();
	thread->met = true;
	return is_within(thread->stray_signal_ns, AFTER_STRAY_SIGNAL_NS) ||
	       (is_within(thread->forked_ns, AFTER_FORK_NS) && pt_status_discards(status, SIGCHLD));
}

static int report_run(struct pt_sampler *sampler, uint64_t time_ns, uint64_t cpu_ns,
		      struct pt_error *err)
{
	struct pt_sampler_totals *totals = &sampler->totals;
	struct process *process = pt_table_get(&sampler->processes, &sampler->tick.pid);

	totals->runs[sampler->run.end]++;
	if (!process || !sampler->run.count)
		return 0;
	describe(sampler, process, time_ns - 1);
	sampler->tick.time_ns = time_ns;

	int r = pt_output_run(sampler->output, &sampler->tick, cpu_ns, &sampler->run, err);
	if (r > 0)
		totals->branches += sampler->run.count;
	totals->dropped += r == 0;
	return r;
}

static int try_to_stop(struct pt_sampler *sampler, struct pt_stop *ret, struct pt_error *err)
{
	struct pt_status status;

	/* All that can be is done before the stop. */
	struct process *process = refresh(sampler);
	if (process)
		describe(sampler, process, pt_now_ns());
	if (pt_status_read(sampler->tick.tid, &status) < 0 || status.pid != sampler->tick.pid) {
		*ret = (struct pt_stop){ .result = PT_STOP_MISSED };
		return 0;
	}
	pt_watch_drain(sampler->watch, &sampler->sink);
	if (expects_stray_signal(sampler, &status)) {
		*ret = (struct pt_stop){ .result = PT_STOP_SPARED };
		return 0;
	}
	sampler->run = (struct pt_run){ .end = PT_RUN_MEMORY };
	return pt_stop_visit(sampler->tick.tid, run_ahead, sampler, ret, err);
}

/* The CPU time since the last tick that was served, and what it earned, go with this one's thread
 * even if that cannot be stopped. */
static int serve(struct pt_sampler *sampler, struct pt_error *err)
{
	uint64_t cpu_ns = sampler->unserved_ns + sampler->pace.tick_ns;
	struct pt_stop stop;

	int r = try_to_stop(sampler, &stop, err);
	if (r < 0)
		return r;

	struct thread *thread = pt_table_get(&sampler->threads, &sampler->tick.tid);
	if (thread && stop.stray_signal)
		thread->stray_signal_ns = stop.time_ns;
	sampler->totals.stops[stop.result]++;
	sampler->totals.last_tids[stop.result] = sampler->tick.tid;
	sampler->totals.held_ns += stop.held_ns;
	sampler->unserved_ns = 0;
	if (stop.held_ns)
		pt_pace_spend(&sampler->pace, stop.held_ns);
	else
		pt_pace_forgo(&sampler->pace);
	return stop.result == PT_STOP_DONE ? report_run(sampler, stop.time_ns, cpu_ns, err) : 0;
}

static int newest_first(const void *a, const void *b)
{
	const struct pt_tick *x = a, *y = b;
	return pt_compare(y->time_ns, x->time_ns);
}

/* The older a tick, the less likely its thread still runs, and waiting for it holds up the rest.
 * What a skipped tick earned is spent on a later one. */
int pt_sampler_work(struct pt_sampler *sampler, struct pt_error *err)
{
	uint64_t deadline_ns = pt_now_ns() + MAX_BATCH_NS;

	if (sampler->processes.count > MAX_PROCESSES || sampler->threads.count > MAX_THREADS)
		forget_all(sampler);
	pt_watch_drain(sampler->watch, &sampler->sink);

	struct ticks batch = sampler->due;
	sampler->due.count = 0;
	pt_vec_sort(&batch, newest_first);
	for (size_t i = 0; i < batch.count; i++) {
		sampler->tick = batch.items[i];
		if (!pt_output_is_ready(sampler->output))
			continue;
		if (!pt_pace_tick(&sampler->pace) || pt_now_ns() > deadline_ns) {
			sampler->unserved_ns += sampler->pace.tick_ns;
			continue;
		}

		int r = serve(sampler, err);
		if (r < 0)
			return r;
	}
	return sampler->due.count > 0;
}
