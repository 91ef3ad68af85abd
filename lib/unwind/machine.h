/* What unwinding must know of an architecture. Registers go by their DWARF numbers. */
#pragma once

#include "symbol/cfi.h"

#define PT_MACHINE_MAX_REGISTERS 33

/* On both, a frame pointer points at a record of two words: the caller's frame pointer, and the
 * return address. */
#define PT_FRAME_RECORD_BYTES 16

/* Not an address that any of the registers followed could usefully hold. */
#define PT_UNKNOWN UINT64_MAX

struct pt_machine {
	struct pt_cfi_registers registers;
	uint8_t link; /* Where a call leaves the return address, or past `pc` if on the stack. */
	uint8_t pc;   /* Also the highest number. */
	uint8_t sample_bits[PT_MACHINE_MAX_REGISTERS]; /* Of sample_regs_user. */
	/* The kernel's signal frame holds the registers from this offset on, in these words. */
	uint16_t signal_offset;
	uint8_t signal_words[PT_MACHINE_MAX_REGISTERS];
	uint64_t return_mask; /* The bits of a return address that are address. */
	/* The record is at the top of the frame, so that a frame pointer gives the CFA, and a
	 * function that keeps one says so in its rule. Otherwise it may lie anywhere in the frame,
	 * and rules go by the stack pointer regardless. */
	bool record_below_cfa;
};

extern const struct pt_machine pt_machine_x86_64, pt_machine_aarch64;

static inline const struct pt_machine *pt_machine_of(enum pt_arch arch)
{
	return arch == PT_ARCH_X86_64 ? &pt_machine_x86_64 : &pt_machine_aarch64;
}

/* A user register of a sample, or PT_UNKNOWN. */
static inline uint64_t pt_machine_register(const struct pt_machine *machine,
					   const struct pt_layout *layout,
					   const struct pt_sample *sample, unsigned number)
{
	uint64_t mask = layout->regs_user_mask, bit = UINT64_C(1) << machine->sample_bits[number];

	if (!(mask & bit) || sample->regs_user.abi == PERF_SAMPLE_REGS_ABI_NONE)
		return PT_UNKNOWN;
	return sample->regs_user.values[__builtin_popcountll(mask & (bit - 1))];
}
