#include "event/open.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "event/refusal.h"
#include "event/resolve.h"
#include "perf/sys.h"

#define DEFAULT_STACK_SIZE (32 * PT_KIB)

/* A faster timer misses beats, and only PERIOD tells how many. */
#define STEADY_TIMER_PERIOD_NS (100 * PT_NS_PER_US)
/* What a busy core takes in a second, for turning a frequency into a period. */
#define TAKEN_BRANCHES_PER_S 250000000

static const uint64_t unwinder_regs[] = {
	[PT_ARCH_X86_64] = 0xff01ff,	 /* The 16 general registers and IP. */
	[PT_ARCH_AARCH64] = 0x1ffffffff, /* x0 to x30, SP and PC. */
};

struct pt_plan {
	struct pt_spec spec;
	pid_t pid;
	bool resolved;
	struct pt_trigger trigger;
	struct pt_target target;
	struct pt_pmu pmu; /* Of the last CPU asked for. */
};

int pt_plan_new(const struct pt_spec *spec, pid_t pid, struct pt_plan **ret)
{
	struct pt_plan *plan = calloc(1, sizeof(*plan));

	if (!plan)
		return -ENOMEM;
	plan->spec = *spec;
	plan->pid = pid;
	plan->target.probe.file = -1;
	*ret = plan;
	return 0;
}

void pt_plan_free(struct pt_plan *plan)
{
	if (plan)
		pt_close(&plan->target.probe.file);
	free(plan);
}

static struct perf_event_attr base_attr(pid_t pid)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			       PERF_FORMAT_LOST,
		.disabled = 1,
		.inherit = pid >= 0,
		.enable_on_exec = pid >= 0,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

/* Where the perf_event controller is bound to cgroup v1, the kernel gives the IDs of that
 * hierarchy, which in v2 are those of other cgroups. */
static bool tells_of_cgroups(void)
{
	PT_SCOPED(pt_buf) table = { 0 };

	(void)pt_sys_read("/proc/cgroups", &table); /* Without it there is no v1. */
	return !strstr(pt_buf_text(&table), "\nperf_event\t") ||
	       strstr(table.data, "\nperf_event\t0\t");
}

static bool needs_brs(const struct pt_plan *plan)
{
	return plan->pmu.brs && plan->spec.branch_type &&
	       plan->trigger.kind == PT_TRIGGER_TAKEN_BRANCHES;
}

static void set_source(const struct pt_plan *plan, struct perf_event_attr *attr)
{
	const struct pt_pmu *pmu = &plan->pmu;

	attr->type = plan->target.type;
	attr->config = plan->target.config;
	attr->config1 = plan->target.config1;
	attr->config2 = plan->target.config2;
	attr->bp_type = plan->trigger.access;
	attr->exclude_idle = plan->trigger.kind == PT_TRIGGER_TIMER;
	attr->exclude_guest = pt_trigger_is_hardware(&plan->trigger);

	if (plan->trigger.kind == PT_TRIGGER_TAKEN_BRANCHES) {
		attr->type = pmu->taken_branches ? PERF_TYPE_RAW : PERF_TYPE_HARDWARE;
		attr->config = pmu->taken_branches ?: PERF_COUNT_HW_CPU_CYCLES;
	}
	if (attr->type == PERF_TYPE_RAW && pmu->name[0] && plan->trigger.kind != PT_TRIGGER_LIBPFM)
		attr->type = pmu->type;
	else if (pmu->hybrid &&
		 (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE))
		attr->config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
}

static void set_rate(const struct pt_plan *plan, struct perf_event_attr *attr)
{
	const struct pt_spec *spec = &plan->spec;

	attr->freq = spec->freq && !needs_brs(plan);
	if (attr->freq)
		attr->sample_freq = spec->freq;
	else
		attr->sample_period =
			spec->freq ? (TAKEN_BRANCHES_PER_S / spec->freq) | 1 : spec->period;

	/* Where the period is fixed the field is waste, and makes software events ignore it. */
	bool varies = attr->freq;
	if (pt_attr_is_timer(attr))
		varies = (spec->freq ? PT_NS_PER_S / spec->freq : spec->period) <
			 STEADY_TIMER_PERIOD_NS;
	/* These count nanoseconds, and without the field would take a sample for each. */
	if (pt_skip_prefix(spec->source, "sched:sched_stat_") && spec->period == 1)
		varies = true;
	if (varies)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

/* Newer kernels want privileges for kernel callchains even of an event that excludes the kernel. */
static void exclude_kernel(struct perf_event_attr *attr)
{
	attr->exclude_kernel = 1;
	attr->exclude_callchain_kernel = !!(attr->sample_type & PERF_SAMPLE_CALLCHAIN);
}

static void set_levels(const struct pt_spec *spec, struct perf_event_attr *attr)
{
	uint32_t levels = spec->levels;

	if (!levels)
		levels = 1u << PT_LEVEL_USER | (spec->branch_type ? 0 : 1u << PT_LEVEL_KERNEL);
	attr->exclude_user = !(levels & 1u << PT_LEVEL_USER);
	attr->exclude_hv = !(levels & 1u << PT_LEVEL_HYPERVISOR);
	if (!(levels & 1u << PT_LEVEL_KERNEL))
		exclude_kernel(attr);
}

static void set_stacks(const struct pt_spec *spec, struct perf_event_attr *attr)
{
	if (spec->call_graph != PT_CALL_GRAPH_NO)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (pt_spec_copies_stacks(spec) && unwinder_regs[PT_ARCH_NATIVE]) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = unwinder_regs[PT_ARCH_NATIVE];
		attr->sample_stack_user = spec->stack_size ?: DEFAULT_STACK_SIZE;
		attr->exclude_callchain_user = spec->call_graph == PT_CALL_GRAPH_DWARF;
	}

	attr->branch_sample_type = pt_spec_branch_request(spec);
	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	if (spec->branch_type)
		attr->branch_sample_type |= PERF_SAMPLE_BRANCH_TYPE_SAVE;
}

static struct perf_event_attr richest_attr(const struct pt_plan *plan)
{
	struct perf_event_attr attr = base_attr(plan->pid);

	attr.sample_type |= PERF_SAMPLE_IP | (tells_of_cgroups() ? PERF_SAMPLE_CGROUP : 0);
	set_source(plan, &attr);
	set_rate(plan, &attr);
	set_stacks(&plan->spec, &attr);
	set_levels(&plan->spec, &attr);
	return attr;
}

/* Gives up one thing that the spec did not ask for, if that may cure the refusal. */
static bool step_down(const struct pt_plan *plan, struct perf_event_attr *attr, int code)
{
	if (code == -EACCES) {
		if (attr->exclude_kernel || plan->spec.levels || plan->trigger.kernel_only)
			return false;
		exclude_kernel(attr);
		return true;
	}
	if (!(attr->branch_sample_type & PERF_SAMPLE_BRANCH_TYPE_SAVE))
		return false;
	attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return true;
}

/* `attr` is a copy, so that the path's address stays out of the one that is shown. */
static int attempt(const struct pt_plan *plan, struct perf_event_attr attr, int cgroup,
		   unsigned cpu)
{
	char path[32];

	if (plan->target.probe.file >= 0) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", plan->target.probe.file);
		attr.uprobe_path = (uintptr_t)path;
	}
	if (cgroup >= 0)
		return pt_sys_event_open(&attr, cgroup, (int)cpu, PERF_FLAG_PID_CGROUP);
	return pt_sys_event_open(&attr, plan->pid, (int)cpu, 0);
}

/* Tells a refused filter from refused branch stacks, and those from a refused source. */
static bool opens_with_filter(const struct pt_plan *plan, struct perf_event_attr attr, int cgroup,
			      unsigned cpu, uint64_t filter)
{
	attr.branch_sample_type = filter ? filter | PERF_SAMPLE_BRANCH_USER : 0;
	if (!filter)
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;

	PT_AUTO_FD fd = attempt(plan, attr, cgroup, cpu);
	return fd >= 0;
}

/* Leaves in `attr` the last request made, and returns a descriptor or -errno. */
static int descend(const struct pt_plan *plan, struct perf_event_attr *attr, unsigned cpu,
		   struct pt_error *err)
{
	PT_AUTO_FD cgroup = plan->spec.cgroup[0] ? pt_cgroup_open(plan->spec.cgroup, err) : -1;
	int fd;

	if (plan->spec.cgroup[0] && cgroup < 0)
		return cgroup;
	do
		fd = attempt(plan, *attr, cgroup, cpu);
	while (fd < 0 && step_down(plan, attr, fd));
	if (fd >= 0)
		return fd;

	struct pt_refusal refusal = { fd, attr, &plan->trigger, &plan->pmu, plan->pid, cpu };
	if (attr->branch_sample_type) {
		refusal.opens_without_branches = opens_with_filter(plan, *attr, cgroup, cpu, 0);
		refusal.opens_with_any_branch =
			opens_with_filter(plan, *attr, cgroup, cpu, PERF_SAMPLE_BRANCH_ANY);
	}
	return pt_refusal_explain(&refusal, err);
}

static int resolve(struct pt_plan *plan, struct pt_error *err)
{
	const struct pt_spec *spec = &plan->spec;

	if (pt_trigger_parse(spec->source, &plan->trigger, err) < 0)
		return -EINVAL;
	if (plan->pid >= 0 && spec->cgroup[0])
		return pt_fail(err, -EINVAL, "it can follow a command or a cgroup, but not both");
	/* Inherited, it would have its path read anew at each fork, and make the fork fail. */
	if (plan->pid >= 0 && plan->trigger.kind == PT_TRIGGER_UPROBE)
		plan->pid = -1;
	if (spec->call_graph == PT_CALL_GRAPH_DWARF && !unwinder_regs[PT_ARCH_NATIVE])
		return pt_fail(
			err, -EOPNOTSUPP,
			"unwind tables are read only on x86-64 and AArch64; use call-graph = fp");

	int r = pt_target_resolve(&plan->trigger, spec->source, &plan->target, err);
	plan->resolved = r == 0;
	/* An optional event may name what only other machines have. */
	return r == -ENOENT && !spec->optional ? -EINVAL : r;
}

static struct pt_branch_caps granted_caps(const struct pt_pmu *pmu, uint64_t request)
{
	struct pt_branch_caps caps = pmu->branch_caps;

	if (request & PERF_SAMPLE_BRANCH_CALL_STACK) {
		caps.mispredicts = caps.cycles = caps.types = PT_GRANTED_NO;
		return caps;
	}
	caps.hw_index_usable = false;
	caps.types = request & PERF_SAMPLE_BRANCH_TYPE_SAVE ? PT_GRANTED_YES : PT_GRANTED_NO;
	return caps;
}

static void fill_event(const struct pt_plan *plan, const struct perf_event_attr *attr,
		       struct pt_event *event)
{
	int64_t max_stack;

	pt_event_init(event, plan->spec.name, attr);
	if (event->call_graph != PT_CALL_GRAPH_FP) /* Else perhaps for want of an unwinder. */
		event->call_graph = plan->spec.call_graph;
	if (pt_machine_number(&max_stack, "/proc/sys/kernel/perf_event_max_stack") == 0)
		event->max_stack = max_stack;
}

static void set_unavailable(struct pt_event *event, const struct pt_error *reason)
{
	event->state = PT_EVENT_UNAVAILABLE;
	memcpy(event->reason, reason->message, strnlen(reason->message, sizeof(event->reason) - 1));
}

/* libpfm4 encodes an event for one kind of core. */
static bool is_for_other_cores(const struct pt_plan *plan)
{
	return plan->trigger.kind == PT_TRIGGER_LIBPFM && plan->pmu.hybrid &&
	       (plan->target.type == PERF_TYPE_RAW || plan->target.type >= PERF_TYPE_MAX) &&
	       plan->target.type != plan->pmu.type;
}

int pt_plan_open(struct pt_plan *plan, unsigned cpu, struct pt_opened *ret, struct pt_error *err)
{
	struct pt_error reason;

	ret->fd = -1;
	if (!pt_cpus_has(&plan->spec.cpus, cpu))
		return 0;

	int r = plan->resolved ? 0 : resolve(plan, &reason);
	if (r == 0 && pt_trigger_is_hardware(&plan->trigger))
		pt_pmu_find(&plan->pmu, cpu);
	if (r == 0 && is_for_other_cores(plan))
		return 0;

	struct perf_event_attr attr = richest_attr(plan);
	if (r == 0)
		r = descend(plan, &attr, cpu, &reason);
	fill_event(plan, &attr, &ret->event);
	if (r < 0) {
		set_unavailable(&ret->event, &reason);
		return pt_fail(err, r, "event %s: %s", plan->spec.name, reason.message);
	}
	if (attr.branch_sample_type)
		ret->event.branch_caps = granted_caps(&plan->pmu, attr.branch_sample_type);
	ret->fd = r;
	return 1;
}

bool pt_plan_is_outdated(const struct pt_plan *plan)
{
	struct pt_probe now = { .file = -1 };

	if (!plan->resolved || plan->trigger.kind != PT_TRIGGER_UPROBE)
		return false;

	int r = pt_probe_find(plan->trigger.scope, plan->trigger.name, &now, NULL);
	pt_close(&now.file);
	return r < 0 ? r != -ETIMEDOUT : !pt_probe_equal(&now, &plan->target.probe);
}

int pt_sideband_open(pid_t pid, unsigned cpu, uint32_t watermark_bytes, struct pt_opened *ret,
		     struct pt_error *err)
{
	struct perf_event_attr attr = base_attr(pid);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.sample_period = 1;
	attr.exclude_kernel = attr.exclude_hv = 1; /* It then takes the least privilege. */
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.build_id = attr.ksymbol = 1;
	attr.cgroup = tells_of_cgroups();
	attr.watermark = 1;
	attr.wakeup_watermark = watermark_bytes;

	int fd = pt_sys_event_open(&attr, pid, (int)cpu, 0);
	pt_event_init(&ret->event, "sideband", &attr);
	ret->fd = fd < 0 ? -1 : fd;
	if (fd >= 0)
		return 1;

	struct pt_refusal refusal = { .code = fd, .attr = &attr, .pid = pid, .cpu = cpu };
	struct pt_error reason;
	int r = pt_refusal_explain(&refusal, &reason);

	set_unavailable(&ret->event, &reason);
	return pt_fail(err, r, "cannot open perf events: %s", reason.message);
}
