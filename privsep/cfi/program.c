#include "privsep/cfi/program.h"

#include <dwarf.h>

#define MAX_REMEMBERED 16

/* Compilers write a handful of instructions. Every function runs them again, so bound the work. */
#define MAX_COMMON_BYTES 512

struct state {
	struct pt_cfi_rule rule;
	bool no_caller;
};

struct run {
	const struct pt_cfi_common *common;
	const struct pt_cfi_registers *registers;
	struct pt_cfi_reader reader;
	struct state now, initial;
	size_t n_remembered;
	struct state *remembered;
};

static bool fits(uint64_t value)
{
	return (int64_t)value == (int32_t)value;
}

/* PT_CFI_COLUMNS for a register that unwinding does not follow. */
static enum pt_cfi_column column_of(const struct run *run, uint64_t number)
{
	if (number == run->common->return_register)
		return PT_CFI_RETURN;
	if (number == run->registers->frame)
		return PT_CFI_FRAME;
	return number == run->registers->base ? PT_CFI_BASE : PT_CFI_COLUMNS;
}

static void set_place(struct run *run, uint64_t number, enum pt_cfi_place place, uint64_t operand)
{
	enum pt_cfi_column column = column_of(run, number);
	if (column == PT_CFI_COLUMNS)
		return;

	if (column == PT_CFI_RETURN) {
		run->now.no_caller = false;
		if (place == PT_CFI_UNCHANGED) { /* Still in the link register. */
			place = PT_CFI_IN_REGISTER;
			operand = number;
		}
	}
	run->now.rule.places[column] = fits(operand) ? place : PT_CFI_LOST;
	run->now.rule.operands[column] = fits(operand) ? (int32_t)operand : 0;
}

static void set_undefined(struct run *run, uint64_t number)
{
	set_place(run, number, PT_CFI_LOST, 0);
	run->now.no_caller |= number == run->common->return_register;
}

static void restore(struct run *run, uint64_t number)
{
	enum pt_cfi_column column = column_of(run, number);
	if (column == PT_CFI_COLUMNS)
		return;

	run->now.rule.places[column] = run->initial.rule.places[column];
	run->now.rule.operands[column] = run->initial.rule.operands[column];
	if (column == PT_CFI_RETURN)
		run->now.no_caller = run->initial.no_caller;
}

static void set_cfa(struct run *run, enum pt_cfi_kind kind, uint64_t number, uint64_t offset,
		    uint64_t addend)
{
	struct pt_cfi_rule *rule = &run->now.rule;

	rule->kind = number <= UINT8_MAX && fits(offset) && fits(addend) ? kind : PT_CFI_OPAQUE;
	rule->cfa_register = number;
	rule->cfa_offset = (int32_t)offset;
	rule->cfa_addend = (int32_t)addend;
}

static void set_cfa_offset(struct run *run, uint64_t offset)
{
	bool plain = run->now.rule.kind == PT_CFI_PLAIN;
	set_cfa(run, plain ? PT_CFI_PLAIN : PT_CFI_OPAQUE, run->now.rule.cfa_register, offset, 0);
}

static bool skip_byte(struct pt_cfi_reader *reader, uint8_t byte)
{
	bool found = pt_cfi_more(reader) && *reader->at == byte;

	reader->at += found;
	return found;
}

/* Takes an expression that begins with a register plus an offset, and returns the rest of it. */
static struct pt_cfi_reader read_expression(struct run *run, uint64_t *number, uint64_t *offset)
{
	struct pt_cfi_reader rest =
		pt_cfi_read_block(&run->reader, pt_cfi_read_unsigned(&run->reader));

	*number = (uint64_t)pt_cfi_read_byte(&rest) - DW_OP_breg0;
	*offset = pt_cfi_read_signed(&rest);
	if (*number > DW_OP_breg31 - DW_OP_breg0)
		pt_cfi_fail(&rest);
	return rest;
}

/* Functions that realign the stack, and much assembly, keep the CFA in memory. */
static void set_cfa_expression(struct run *run)
{
	uint64_t number, offset, addend = 0;
	struct pt_cfi_reader rest = read_expression(run, &number, &offset);
	enum pt_cfi_kind kind = skip_byte(&rest, DW_OP_deref) ? PT_CFI_INDIRECT : PT_CFI_PLAIN;

	if (kind == PT_CFI_INDIRECT && skip_byte(&rest, DW_OP_plus_uconst))
		addend = pt_cfi_read_unsigned(&rest);
	set_cfa(run, rest.failed || pt_cfi_more(&rest) ? PT_CFI_OPAQUE : kind, number, offset,
		addend);
}

static void set_place_expression(struct run *run, uint64_t target)
{
	uint64_t number, offset;
	struct pt_cfi_reader rest = read_expression(run, &number, &offset);

	if (rest.failed || pt_cfi_more(&rest) || number != run->registers->frame)
		set_place(run, target, PT_CFI_LOST, 0);
	else
		set_place(run, target, PT_CFI_AT_FRAME, offset);
}

static uint64_t read_factored(struct run *run, bool is_signed)
{
	return pt_cfi_read_leb(&run->reader, is_signed) * run->common->data_factor;
}

/* The instructions whose first operand is a register. */
static void execute_on_register(struct run *run, uint8_t opcode, uint64_t number)
{
	struct pt_cfi_reader *reader = &run->reader;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_place(run, number, PT_CFI_AT_CFA,
			  read_factored(run, opcode == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		set_place(run, number, PT_CFI_AT_CFA, -read_factored(run, false));
		break;
	case DW_CFA_restore_extended:
		restore(run, number);
		break;
	case DW_CFA_undefined:
		set_undefined(run, number);
		break;
	case DW_CFA_same_value:
		set_place(run, number, PT_CFI_UNCHANGED, 0);
		break;
	case DW_CFA_register:
		set_place(run, number, PT_CFI_IN_REGISTER, pt_cfi_read_unsigned(reader));
		break;
	case DW_CFA_expression:
		set_place_expression(run, number);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		pt_cfi_read_unsigned(reader);
		set_place(run, number, PT_CFI_LOST, 0);
		break;
	case DW_CFA_val_expression:
		pt_cfi_read_block(reader, pt_cfi_read_unsigned(reader));
		set_place(run, number, PT_CFI_LOST, 0);
		break;
	case DW_CFA_def_cfa:
		set_cfa(run, PT_CFI_PLAIN, number, pt_cfi_read_unsigned(reader), 0);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa(run, PT_CFI_PLAIN, number, read_factored(run, true), 0);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa(run, run->now.rule.kind == PT_CFI_PLAIN ? PT_CFI_PLAIN : PT_CFI_OPAQUE,
			number, run->now.rule.cfa_offset, 0);
		break;
	default:
		pt_cfi_fail(reader);
	}
}

/* Executes one instruction, and returns by how many units it advances. */
static uint64_t execute(struct run *run)
{
	struct pt_cfi_reader *reader = &run->reader;
	uint8_t opcode = pt_cfi_read_byte(reader), operand = opcode & 0x3f;

	switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
	case DW_CFA_advance_loc:
		return operand;
	case DW_CFA_advance_loc1:
		return pt_cfi_read_fixed(reader, 1);
	case DW_CFA_advance_loc2:
		return pt_cfi_read_fixed(reader, 2);
	case DW_CFA_advance_loc4:
		return pt_cfi_read_fixed(reader, 4);
	case DW_CFA_offset:
		execute_on_register(run, DW_CFA_offset_extended, operand);
		break;
	case DW_CFA_restore:
		restore(run, operand);
		break;
	case DW_CFA_def_cfa_offset:
		set_cfa_offset(run, pt_cfi_read_unsigned(reader));
		break;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(run, read_factored(run, true));
		break;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(run);
		break;
	case DW_CFA_remember_state:
		if (run->n_remembered == MAX_REMEMBERED)
			pt_cfi_fail(reader);
		else
			run->remembered[run->n_remembered++] = run->now;
		break;
	case DW_CFA_restore_state:
		if (!run->n_remembered)
			pt_cfi_fail(reader);
		else
			run->now = run->remembered[--run->n_remembered];
		break;
	case DW_CFA_GNU_args_size:
		pt_cfi_read_unsigned(reader);
		break;
	case DW_CFA_AARCH64_negate_ra_state: /* The unwinder strips every return address. */
	case DW_CFA_nop:
		break;
	default:
		execute_on_register(run, opcode, pt_cfi_read_unsigned(reader));
	}
	return 0;
}

static const struct pt_cfi_rule *current_rule(const struct run *run)
{
	static const struct pt_cfi_rule root = { PT_CFI_ROOT }, opaque = { PT_CFI_OPAQUE };

	if (run->reader.failed)
		return &opaque;
	if (run->now.no_caller)
		return &root;
	return run->now.rule.kind == PT_CFI_OPAQUE ? &opaque : &run->now.rule;
}

void pt_cfi_run(const struct pt_cfi_entry *entry, const struct pt_cfi_registers *registers,
		pt_cfi_row_visitor *visit, void *context)
{
	struct state remembered[MAX_REMEMBERED];
	struct run run = { .common = &entry->common,
			   .registers = registers,
			   .reader = entry->common.program,
			   .now.rule.kind = PT_CFI_OPAQUE,
			   .remembered = remembered };
	uint64_t offset = 0;

	set_place(&run, run.common->return_register, PT_CFI_UNCHANGED, 0);
	run.initial = run.now;
	if (run.reader.end - run.reader.at > MAX_COMMON_BYTES)
		pt_cfi_fail(&run.reader);
	while (pt_cfi_more(&run.reader))
		execute(&run);
	run.initial = run.now;

	if (!run.reader.failed)
		run.reader = entry->program;
	while (pt_cfi_more(&run.reader)) {
		uint64_t advance = execute(&run) * run.common->code_factor;

		if (!advance)
			continue;
		if (advance >= entry->size - offset)
			break;
		visit(context, offset, current_rule(&run));
		offset += advance;
	}
	visit(context, offset, current_rule(&run));
}
