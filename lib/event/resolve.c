#include "event/resolve.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>

#include "event/open.h"
#include "event/pmu.h"
#include "perf/sys.h"

#define LIBRARY_CALL(library, function) ((__typeof__(&(function)))dlsym(library, #function))

static int resolve_tracepoint(const struct pt_trigger *trigger, struct pt_target *target,
			      struct pt_error *err)
{
	static const char *const roots[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < PT_COUNT(roots); i++) {
		PT_SCOPED(pt_buf) text = { 0 };
		char path[PATH_MAX];
		int64_t id;

		int r = pt_machine_number(&id, "%s/events/%s/%s/id", roots[i], trigger->scope,
					  trigger->name);
		if (r == 0) {
			target->config = id;
			return 0;
		}
		if (r != -ENOENT && r != -ENOTDIR)
			return pt_fail(err, r,
				       "cannot read %s: %s; tracepoints need root or "
				       "CAP_DAC_READ_SEARCH",
				       roots[i], strerror(-r));
		snprintf(path, sizeof(path), "%s/events/header_page", roots[i]);
		if (pt_sys_read(path, &text) == 0)
			return pt_fail(
				err, -ENOENT,
				"this kernel has no tracepoint %s:%s; %s/available_events lists "
				"them",
				trigger->scope, trigger->name, roots[i]);
	}
	return pt_fail(err, -ENOMEDIUM,
		       "tracefs is not mounted; run mount -t tracefs none /sys/kernel/tracing");
}

static int resolve_uprobe(const struct pt_trigger *trigger, struct pt_target *target,
			  struct pt_error *err)
{
	int64_t type;

	if (pt_machine_number(&type, PT_PMU_FOLDER "/uprobe/type") < 0)
		return pt_fail(err, -EOPNOTSUPP,
			       "this kernel was built without CONFIG_UPROBE_EVENTS");

	int r = pt_probe_find(trigger->scope, trigger->name, &target->probe, err);
	target->type = type;
	target->config2 = target->probe.offset;
	return r;
}

static int resolve_libpfm(const char *name, struct pt_target *target, struct pt_error *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	/* Loaded on demand and for good: linked, its tables would cost every opener 2 MB. */
	void *library = dlopen("libpfm.so.4", RTLD_NOW);
	if (!library)
		return pt_fail(err, -ELIBACC,
			       "%s needs libpfm4; install it, or give the code as rNNNN", name);

	int r = LIBRARY_CALL(library, pfm_initialize)();
	if (r == PFM_SUCCESS)
		r = LIBRARY_CALL(library, pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3,
								     PFM_OS_PERF_EVENT, &request);
	if (r != PFM_SUCCESS)
		return pt_fail(
			err, -ENOENT,
			"libpfm4 does not know %s on this CPU (%s); check the spelling, or give "
			"its code as rNNNN",
			name, LIBRARY_CALL(library, pfm_strerror)(r));
	if (attr.exclude_user || attr.exclude_kernel)
		return pt_fail(err, -ENOENT, "choose the levels of %s with the key levels", name);
	target->type = attr.type;
	target->config = attr.config;
	target->config1 = attr.config1;
	target->config2 = attr.config2;
	return 0;
}

int pt_target_resolve(const struct pt_trigger *trigger, const char *source, struct pt_target *ret,
		      struct pt_error *err)
{
	*ret = (struct pt_target){ .type = trigger->type,
				   .config = trigger->config,
				   .probe.file = -1 };
	switch (trigger->kind) {
	case PT_TRIGGER_TRACEPOINT:
		return resolve_tracepoint(trigger, ret, err);
	case PT_TRIGGER_UPROBE:
		return resolve_uprobe(trigger, ret, err);
	case PT_TRIGGER_LIBPFM:
		return resolve_libpfm(source, ret, err);
	case PT_TRIGGER_BREAKPOINT:
		/* These are bp_addr and bp_len. One byte suits any alignment, and catches every
		 * access to a variable that starts there. */
		ret->config = 0;
		ret->config1 = trigger->config;
		ret->config2 = trigger->access == HW_BREAKPOINT_X ? sizeof(long) : 1;
		return 0;
	default:
		return 0;
	}
}

int pt_cgroup_open(const char *path, struct pt_error *err)
{
	PT_SCOPED(pt_buf) folder = { 0 };

	pt_cgroup_folder(path, &folder);
	if (folder.error)
		return pt_fail_memory(err);

	int fd = open(folder.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return pt_fail(err, pt_errno(),
			       "cannot open the cgroup %s: %m; give one that exists, such as "
			       "/system.slice, or set optional = yes to wait for it",
			       folder.data);
	return fd;
}
