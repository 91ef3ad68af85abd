#include "event/refusal.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <sys/resource.h>

static bool is_kind(const struct pt_refusal *refusal, enum pt_trigger_kind kind)
{
	return refusal->trigger && refusal->trigger->kind == kind;
}

static bool is_offline(unsigned cpu)
{
	struct pt_cpus online;

	return pt_machine_cpus("/sys/devices/system/cpu/online", &online) == 0 &&
	       !pt_cpus_has(&online, cpu);
}

static void explain_permission(const struct pt_refusal *refusal, struct pt_error *err)
{
	bool whole_machine = refusal->pid < 0;
	int needed = whole_machine ? 0 : refusal->attr->exclude_kernel ? 2 : 1;
	int64_t paranoid = 2;

	(void)pt_machine_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
	if (is_kind(refusal, PT_TRIGGER_UPROBE))
		pt_error_set(err, "permission denied: a uprobe needs root or CAP_SYS_ADMIN");
	else if (paranoid >= 3)
		pt_error_set(
			err,
			"permission denied: kernel.perf_event_paranoid is %" PRId64
			", at which sampling needs root or CAP_SYS_ADMIN, and CAP_PERFMON is not "
			"enough; or lower that sysctl to %d",
			paranoid, needed);
	else if (paranoid > needed)
		pt_error_set(
			err,
			"permission denied: sampling %s needs root or CAP_PERFMON; or lower the "
			"sysctl kernel.perf_event_paranoid from %" PRId64 " to %d",
			whole_machine ? "the whole machine" : "the kernel", paranoid, needed);
	else
		pt_error_set(err,
			     "permission denied: this needs root or CAP_PERFMON, and a security "
			     "policy that allows perf_event_open");
}

static void explain_branches(const struct pt_refusal *refusal, struct pt_error *err)
{
	if (refusal->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		pt_error_set(err,
			     "this machine has no hardware call stacks, which only Intel CPUs from "
			     "Haswell on record; use call-graph = auto");
	else if (refusal->opens_with_any_branch)
		pt_error_set(err,
			     "this CPU cannot filter branches in that way; use branch-type = any");
	else if (refusal->pmu && refusal->pmu->brs)
		pt_error_set(err, "AMD Zen 3 records branches only with source = taken-branches, "
				  "branch-type = any and a period above 16");
	else
		pt_error_set(err,
			     "this machine has no hardware branch stacks (most virtual machines "
			     "hide them), but perftap-softlbr can emulate them");
}

/* The kernel has several codes for a request that it cannot serve, and they tell little apart. */
static void explain_unsupported(const struct pt_refusal *refusal, struct pt_error *err)
{
	const struct perf_event_attr *attr = refusal->attr;
	bool hardware = refusal->trigger && pt_trigger_is_hardware(refusal->trigger);
	bool has_pmu = refusal->pmu && refusal->pmu->name[0];
	int64_t max_rate = INT64_MAX;

	(void)pt_machine_number(&max_rate, "/proc/sys/kernel/perf_event_max_sample_rate");
	if (attr->freq && attr->sample_freq > (uint64_t)max_rate)
		pt_error_set(
			err,
			"freq is above the sysctl kernel.perf_event_max_sample_rate, now %" PRId64
			"; lower the one or raise the other",
			max_rate);
	else if (attr->branch_sample_type && (!has_pmu || refusal->opens_without_branches))
		explain_branches(refusal, err);
	else if (hardware && !has_pmu)
		pt_error_set(err,
			     "this machine has no hardware counters (most virtual machines hide "
			     "them); use source = cpu-clock");
	else if (hardware)
		pt_error_set(err,
			     "this CPU cannot sample that source (%s); try cycles or cpu-clock",
			     strerror(-refusal->code));
	else if (is_kind(refusal, PT_TRIGGER_BREAKPOINT))
		pt_error_set(err, "the CPU cannot set that breakpoint (%s); %s",
			     strerror(-refusal->code),
			     attr->bp_type == HW_BREAKPOINT_R ? "use :rw instead of :r"
							      : "check the address and levels");
	else if (is_kind(refusal, PT_TRIGGER_UPROBE))
		pt_error_set(err, "the kernel cannot probe that instruction (%s); check the offset",
			     strerror(-refusal->code));
	else
		pt_error_set(err,
			     "the kernel refused it (%s); perftap needs Linux 6.0 or later, with "
			     "CONFIG_CGROUP_PERF and cgroup v2",
			     strerror(-refusal->code));
}

int pt_refusal_explain(const struct pt_refusal *refusal, struct pt_error *err)
{
	bool hardware = refusal->trigger && pt_trigger_is_hardware(refusal->trigger);
	struct rlimit limit = { 0 };

	/* Some drivers also say ENODEV of a counter that they lack. */
	if (is_offline(refusal->cpu) || (refusal->code == -ENODEV && !hardware))
		return pt_fail(err, -ENODEV, "CPU %u is offline", refusal->cpu);

	if (refusal->code == -EPERM && is_kind(refusal, PT_TRIGGER_BREAKPOINT))
		return pt_fail(err, -EPERM,
			       "a breakpoint in the kernel needs root or CAP_SYS_ADMIN");

	switch (-refusal->code) {
	case EACCES:
		explain_permission(refusal, err);
		break;
	case EPERM:
	case ENOSYS:
		pt_error_set(
			err,
			"perf_event_open is blocked or missing (%s); in a container, allow that "
			"system call and add CAP_PERFMON",
			strerror(-refusal->code));
		break;
	case EMFILE:
		getrlimit(RLIMIT_NOFILE, &limit);
		pt_error_set(
			err,
			"out of descriptors: each event takes one on each CPU, and the limit is "
			"%" PRIu64 "; raise ulimit -n or LimitNOFILE=",
			(uint64_t)limit.rlim_cur);
		break;
	case ENOSPC:
		pt_error_set(err,
			     "the CPU's breakpoints, usually four, are all in use; remove one");
		break;
	case EBUSY:
		pt_error_set(
			err,
			"another program holds the CPU's tracing hardware, such as Intel PT or "
			"BTS; stop it first");
		break;
	case ENFILE:
	case ENOMEM:
	case ESRCH:
		pt_error_set(err, "the kernel refused it: %s", strerror(-refusal->code));
		break;
	default:
		explain_unsupported(refusal, err);
		return -EOPNOTSUPP;
	}
	return refusal->code;
}
