#include "unwind/machine.h"

/* DWARF counts rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip. */
const struct pt_machine pt_machine_x86_64 = {
	.registers = PT_CFI_REGISTERS_X86_64,
	.link = UINT8_MAX,
	.pc = 16,
	.sample_bits = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.signal_offset = 40, /* The handler's return leaves a ucontext_t on top. */
	.signal_words = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 },
	.return_mask = UINT64_MAX,
	.record_below_cfa = true,
};
