/* An object's unwind table: for each file offset, how to get from a frame there to its caller's.
 * The indexer writes it and may have been subverted, so a reader trusts nothing in it.
 *
 * A header, the distinct rules, each row's first offset in rising order, and each row's rule. */
#pragma once

#include "perf/record.h"

enum pt_cfi_kind {
	PT_CFI_NONE,	 /* Nothing is known of the code here. */
	PT_CFI_PLAIN,	 /* The CFA, the caller's stack pointer, is a register plus an offset. */
	PT_CFI_INDIRECT, /* It is stored at that address, less `cfa_addend`. */
	PT_CFI_SIGNAL,	 /* The kernel's signal frame is at the stack pointer. */
	PT_CFI_ROOT,	 /* There is no caller. */
	PT_CFI_OPAQUE,	 /* There is a rule, which a table cannot express. */
};

/* What is recovered of a caller besides its stack pointer. */
enum pt_cfi_column {
	PT_CFI_RETURN,
	PT_CFI_FRAME,
	PT_CFI_BASE, /* Holds the CFA where the stack is realigned, as for lazy binding. */
	PT_CFI_COLUMNS,
};

enum pt_cfi_place {
	PT_CFI_UNCHANGED,
	PT_CFI_LOST,
	PT_CFI_AT_CFA,	    /* Stored at the CFA plus the operand. */
	PT_CFI_AT_FRAME,    /* Stored at the frame pointer plus the operand. */
	PT_CFI_IN_REGISTER, /* The operand is its DWARF number. */
};

struct pt_cfi_rule {
	uint8_t kind, cfa_register;
	uint8_t places[PT_CFI_COLUMNS];
	uint8_t padding[3];
	int32_t cfa_offset, cfa_addend;
	int32_t operands[PT_CFI_COLUMNS];
};

/* Every function keeps a frame pointer, and a null one marks the root: Go's convention. */
#define PT_CFI_NULL_FRAME_IS_ROOT 1

struct pt_cfi_header {
	uint32_t arch; /* enum pt_arch */
	uint32_t flags;
	uint32_t n_rules, n_rows;
};

/* DWARF's numbers for the registers that unwinding follows. */
struct pt_cfi_registers {
	uint8_t stack, frame, base;
};

#define PT_CFI_REGISTERS_X86_64                   \
	{                                         \
		.stack = 7, .frame = 6, .base = 3 \
	}
#define PT_CFI_REGISTERS_AARCH64                     \
	{                                            \
		.stack = 31, .frame = 29, .base = 19 \
	}

/* A table in place. All zeroes is an empty one. */
struct pt_cfi_table {
	struct pt_cfi_header header;
	const struct pt_cfi_rule *rules;
	const uint32_t *offsets; /* The last row only ends the one before it. */
	const uint16_t *row_rules;
};

/* Gives an empty table if the bytes hold none for that architecture. */
static inline struct pt_cfi_table pt_cfi_open(struct pt_bytes bytes, enum pt_arch arch)
{
	struct pt_cfi_table table;

	if (bytes.size < sizeof(table.header))
		return (struct pt_cfi_table){ 0 };
	memcpy(&table.header, bytes.data, sizeof(table.header));

	uint64_t rules_bytes = (uint64_t)table.header.n_rules * sizeof(*table.rules);
	uint64_t rows_bytes = (uint64_t)table.header.n_rows * (sizeof(uint32_t) + sizeof(uint16_t));
	if (table.header.arch != arch ||
	    rules_bytes + rows_bytes > bytes.size - sizeof(table.header))
		return (struct pt_cfi_table){ 0 };

	table.rules = (const void *)(bytes.data + sizeof(table.header));
	table.offsets = (const void *)(table.rules + table.header.n_rules);
	table.row_rules = (const void *)(table.offsets + table.header.n_rows);
	return table;
}

static inline bool pt_cfi_row_holds(const struct pt_cfi_table *table, size_t row, uint64_t offset)
{
	return row + 1 < table->header.n_rows && table->offsets[row] <= offset &&
	       offset < table->offsets[row + 1];
}

/* The rule for a file offset. `hint` is the row to try first, and becomes the right one. Since it
 * is checked, a cache of hints needs no keys and is never stale. */
static inline const struct pt_cfi_rule *pt_cfi_find(const struct pt_cfi_table *table,
						    uint64_t offset, uint32_t *hint)
{
	static const struct pt_cfi_rule none = { .kind = PT_CFI_NONE };
	size_t row = *hint;

	if (!table->row_rules)
		return &none;
	if (pt_unlikely(!pt_cfi_row_holds(table, row, offset))) {
		row = 0;
		for (size_t left = table->header.n_rows; left > 1; left -= left / 2)
			row += table->offsets[row + left / 2] <= offset ? left / 2 : 0;
		if (!pt_cfi_row_holds(table, row, offset))
			return &none;
		*hint = row;
	}

	size_t rule = table->row_rules[row];
	return rule < table->header.n_rules ? &table->rules[rule] : &none;
}
