/* Gathers and scatters, whose many addresses keep them from running as snippets. */
#pragma once

#include "softlbr/decode.h"
#include "softlbr/memory.h"

/* Learns where this CPU saves its registers. */
void pt_gather_init(void);

/* `base` is the address before any index. Returns false where the instruction would fault. */
bool pt_gather(struct pt_cpu *cpu, struct pt_memory *memory, const struct pt_op *op, uint64_t base);
