#include "unwind/machine.h"

/* DWARF, perf and signal frames all count x0 to x30, sp, pc. */
#define IN_ORDER                                                                                  \
	{                                                                                         \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
			23, 24, 25, 26, 27, 28, 29, 30, 31, 32                                    \
	}

const struct pt_machine pt_machine_aarch64 = {
	.registers = PT_CFI_REGISTERS_AARCH64,
	.link = 30,
	.pc = 32,
	.sample_bits = IN_ORDER,
	.signal_offset = 128 + 176 + 8, /* A siginfo_t, a ucontext_t's head, the fault address. */
	.signal_words = IN_ORDER,
	.return_mask = (UINT64_C(1) << 48) - 1, /* Pointer authentication signs the rest. */
	.record_below_cfa = false,
};
