/* Runs single instructions on our own CPU, against a copy of the target's registers. That CPU is
 * the target's too, so results are exact for every extension it has.
 * A process has at most one of these, and uses it from one thread at a time. */
#pragma once

#include "base/error.h"
#include "softlbr/decode.h"

#define PT_SCRATCH_BYTES 64
#define PT_NATIVE_SLOTS 65536

struct pt_native;

/* Takes over the signals that a faulty instruction raises. */
int pt_native_new(struct pt_native **ret, struct pt_error *err);
void pt_native_free(struct pt_native *native);

/* What every snippet has for its memory operand. */
uint8_t *pt_native_scratch(struct pt_native *native);
void pt_native_install(struct pt_native *native, size_t slot, const struct pt_snippet *snippet);

/* Enclose a series of runs with these two. The first drops from `cpu` what is not to be loaded. */
void pt_native_begin(struct pt_native *native, struct pt_cpu *cpu);
void pt_native_end(struct pt_native *native);
/* Returns false if the instruction faults, as a division by zero does. */
bool pt_native_run(struct pt_native *native, size_t slot, bool vector, struct pt_cpu *cpu);
