/* What the compiler must know of an architecture: mostly, the code that comes without rules. */
#pragma once

#include "privsep/cfi/program.h"

struct pt_cfi_target {
	uint16_t elf_machine;
	enum pt_arch arch;
	struct pt_cfi_registers registers;
	struct pt_cfi_rule on_entry; /* At a function's first instruction. */
	struct pt_bytes system_call; /* The instruction. */
	struct pt_bytes sigreturn;   /* The code that a signal handler returns to. */
	/* Gives the rules of a PLT section. Only GNU ld writes any, and those are expressions. */
	void (*describe_plt)(struct pt_bytes code, pt_cfi_row_visitor *visit, void *context);
	/* Go's rules do not say where it saves the frame pointer. Completes one, or returns false
	 * if the frame pointer serves better: it also leads from one of Go's stacks to the next. */
	bool (*complete_go_rule)(struct pt_cfi_rule *rule);
};

extern const struct pt_cfi_target pt_cfi_target_x86_64, pt_cfi_target_aarch64;

#define PT_CFI_CODE(...)                                                                   \
	{                                                                                  \
		(const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }) \
	}
