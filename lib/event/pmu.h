/* The unit that counts a CPU's events, and what is known of its model. */
#pragma once

#include "event/event.h"

#define PT_PMU_FOLDER "/sys/bus/event_source/devices"

struct pt_pmu {
	char name[NAME_MAX + 1]; /* Empty if there is none. */
	uint32_t type;
	struct pt_cpus cpus;
	bool hybrid;		 /* One of Intel's several kinds of core. */
	bool brs;		 /* AMD Zen 3's branch sampling, which takes one event only. */
	uint64_t taken_branches; /* The raw code, or 0 if unknown. */
	/* What it gives if asked for everything. */
	struct pt_branch_caps branch_caps;
};

/* Makes `pmu` that of `cpu`, unless it is already. All zeroes is none. */
void pt_pmu_find(struct pt_pmu *pmu, unsigned cpu);

/* Reads a file of /sys or /proc/sys that holds one number. Returns 0 or -errno. */
int pt_machine_number(int64_t *ret, const char *path_format, ...) PT_PRINTF(2, 3);
/* The same for a list of CPUs. */
int pt_machine_cpus(const char *path, struct pt_cpus *ret);
