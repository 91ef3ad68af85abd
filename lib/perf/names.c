#include "perf/names.h"

#include "base/util.h"

#define NAME_AT(names, index) ((index) < PT_COUNT(names) ? (names)[index] : NULL)

const char *pt_sample_bit_name(unsigned bit)
{
	static const char *const names[] = {
		"IP",
		"TID",
		"TIME",
		"ADDR",
		"READ",
		"CALLCHAIN",
		"ID",
		"CPU",
		"PERIOD",
		"STREAM_ID",
		"RAW",
		"BRANCH_STACK",
		"REGS_USER",
		"STACK_USER",
		"WEIGHT",
		"DATA_SRC",
		"IDENTIFIER",
		"TRANSACTION",
		"REGS_INTR",
		"PHYS_ADDR",
		"AUX",
		"CGROUP",
		"DATA_PAGE_SIZE",
		"CODE_PAGE_SIZE",
		"WEIGHT_STRUCT",
	};

	return NAME_AT(names, bit);
}

const char *pt_branch_sample_bit_name(unsigned bit)
{
	static const char *const names[] = {
		"USER",	      "KERNEL",	    "HV",	"ANY",	     "ANY_CALL",
		"ANY_RETURN", "IND_CALL",   "ABORT_TX", "IN_TX",     "NO_TX",
		"COND",	      "CALL_STACK", "IND_JUMP", "CALL",	     "NO_FLAGS",
		"NO_CYCLES",  "TYPE_SAVE",  "HW_INDEX", "PRIV_SAVE", "COUNTERS",
	};

	return NAME_AT(names, bit);
}

const char *pt_branch_type_name(unsigned type)
{
	static const char *const names[] = {
		NULL,	      "cond",	 "uncond", "ind",	"call",	       "ind_call",
		"ret",	      "syscall", "sysret", "cond_call", "cond_ret",    "eret",
		"irq",	      "serror",	 "no_tx",  NULL,	"fault_align", "fault_data",
		"fault_inst", "arch_1",	 "arch_2", "arch_3",	"arch_4",      "arch_5",
	};

	return NAME_AT(names, type);
}
