/* Works out which branches a stopped thread is about to take. */
#pragma once

#include "base/error.h"
#include "perf/record.h"
#include "softlbr/cpu.h"
#include "softlbr/memory.h"

#define PT_RUN_MAX_DEPTH 2048 /* A record holds 64 KiB. */

enum pt_run_end {
	PT_RUN_FULL,
	PT_RUN_SYSCALL,
	PT_RUN_INSTRUCTION, /* One that cannot be foretold, such as rdtsc, or that faults. */
	PT_RUN_MEMORY,	    /* Unmapped, protected or a device's; or too many pages. */
	PT_RUN_TOO_LONG,    /* Too much work between branches. */
	PT_RUN_ENDS,
};

struct pt_run {
	uint64_t start;
	struct pt_branch *branches; /* Newest first; the emulator's, until its next run. */
	size_t count;
	enum pt_run_end end;
};

struct pt_emulator; /* At most one a process, used by one thread at a time. */

int pt_emulator_new(struct pt_emulator **ret, struct pt_error *err);
void pt_emulator_free(struct pt_emulator *emulator);
PT_DEFINE_AUTO(pt_emulator);

/* Advances `cpu` by up to `depth` taken branches. */
void pt_emulator_run(struct pt_emulator *emulator, struct pt_cpu *cpu, const struct pt_pager *pager,
		     size_t depth, struct pt_run *ret);
