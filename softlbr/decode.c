#include "softlbr/decode.h"

#include <Zydis/Zydis.h>

#include "softlbr/native.h"

struct instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *bytes, size_t size, struct instruction *ret)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, bytes, size, &ret->info, ret->operands));
}

static uint8_t register_number(ZydisRegister reg)
{
	return reg == ZYDIS_REGISTER_NONE ? PT_NO_REG : ZydisRegisterGetId(reg);
}

static void take_address(const ZydisDecodedOperand *operand, uint64_t next, struct pt_op *op)
{
	const ZydisDecodedOperandMem *mem = &operand->mem;
	bool relative = ZydisRegisterGetClass(mem->base) == ZYDIS_REGCLASS_IP;

	op->constant = (uint64_t)mem->disp.value + (relative ? next : 0);
	op->base = relative ? PT_NO_REG : register_number(mem->base);
	op->index = register_number(mem->index);
	op->scale = mem->scale;
	op->segment = mem->segment == ZYDIS_REGISTER_FS	  ? PT_SEGMENT_FS
		      : mem->segment == ZYDIS_REGISTER_GS ? PT_SEGMENT_GS
							  : PT_SEGMENT_FLAT;
	op->size = operand->size / 8;
	op->writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

/* Takes the one operand of a branch, push or pop. Returns `kind` if it is of a usual form. */
static enum pt_op_kind take_operand(const struct instruction *insn, uint64_t next,
				    enum pt_op_kind kind, struct pt_op *op)
{
	const ZydisDecodedOperand *operand = &insn->operands[0];

	if (insn->info.operand_width != 64 || insn->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return PT_OP_UNKNOWN;
	if (!insn->info.operand_count_visible)
		return kind;

	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		op->constant = operand->imm.value.u + (operand->imm.is_relative ? next : 0);
		return kind;
	case ZYDIS_OPERAND_TYPE_REGISTER:
		op->source = PT_FROM_REGISTER;
		op->reg = register_number(operand->reg.value);
		return ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_GPR64
			       ? kind
			       : PT_OP_UNKNOWN;
	case ZYDIS_OPERAND_TYPE_MEMORY:
		op->source = PT_FROM_MEMORY;
		take_address(operand, next, op);
		return kind;
	default:
		return PT_OP_UNKNOWN;
	}
}

static enum pt_op_kind take_string(const struct instruction *insn, struct pt_op *op)
{
	const ZydisDecodedInstruction *info = &insn->info;

	if (op->short_address ||
	    info->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT | ZYDIS_ATTRIB_HAS_REPNE))
		return PT_OP_UNKNOWN;
	op->size = insn->operands[0].size / 8;
	op->repeats = info->attributes & ZYDIS_ATTRIB_HAS_REP;
	switch (info->opcode & ~1) {
	case 0xa4:
		return PT_OP_COPY_STRING;
	case 0xaa:
		return PT_OP_FILL_STRING;
	default:
		return PT_OP_UNKNOWN;
	}
}

static enum pt_op_kind take_gather(const struct instruction *insn, uint64_t next, struct pt_op *op)
{
	const ZydisDecodedInstruction *info = &insn->info;
	struct pt_gather_form *form = &op->gather;
	bool scatters = info->meta.category == ZYDIS_CATEGORY_SCATTER;

	if (op->short_address || info->operand_count_visible != 3) /* Prefetches have two. */
		return PT_OP_UNKNOWN;
	form->bit_mask = info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
	take_address(&insn->operands[scatters ? 0 : form->bit_mask ? 2 : 1], next, op);
	op->reg = register_number(insn->operands[scatters ? 2 : 0].reg.value);
	form->mask = register_number(insn->operands[form->bit_mask ? 1 : 2].reg.value);
	form->index = op->index;
	form->index_size = info->opcode & 1 ? 8 : 4;
	form->count = info->avx.vector_length / 8 / pt_max(op->size, form->index_size);
	op->index = PT_NO_REG;
	return PT_OP_GATHER;
}

/* The instructions that the emulator carries out itself. */
static enum pt_op_kind take_interpreted(const struct instruction *insn, uint64_t next,
					struct pt_op *op)
{
	const ZydisDecodedInstruction *info = &insn->info;

	switch (info->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
		return PT_OP_SYSCALL;
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_ENDBR64:
	case ZYDIS_MNEMONIC_PAUSE:
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_SFENCE:
	case ZYDIS_MNEMONIC_FWAIT:
	case ZYDIS_MNEMONIC_RDSSPD: /* As without a shadow stack; unwinders then leave it be. */
	case ZYDIS_MNEMONIC_RDSSPQ:
		return PT_OP_NOTHING;
	case ZYDIS_MNEMONIC_JRCXZ:
		return take_operand(insn, next, PT_OP_JUMP_IF_NO_COUNT, op);
	case ZYDIS_MNEMONIC_JMP:
		return take_operand(insn, next, PT_OP_JUMP, op);
	case ZYDIS_MNEMONIC_CALL:
		return take_operand(insn, next, PT_OP_CALL, op);
	case ZYDIS_MNEMONIC_RET:
		return take_operand(insn, next, PT_OP_RETURN, op);
	case ZYDIS_MNEMONIC_PUSH:
		return take_operand(insn, next, PT_OP_PUSH, op);
	case ZYDIS_MNEMONIC_POP:
		return take_operand(insn, next, PT_OP_POP, op);
	case ZYDIS_MNEMONIC_LEAVE:
		return take_operand(insn, next, PT_OP_LEAVE, op);
	case ZYDIS_MNEMONIC_LEA:
		take_address(&insn->operands[1], next, op);
		op->segment = PT_SEGMENT_FLAT;
		op->reg = register_number(insn->operands[0].reg.value);
		op->size = info->operand_width / 8;
		return op->size >= 4 ? PT_OP_ADDRESS : PT_OP_UNKNOWN;
	default:
		break;
	}

	switch (info->meta.category) {
	case ZYDIS_CATEGORY_PREFETCH:
		return PT_OP_NOTHING;
	case ZYDIS_CATEGORY_COND_BR:
		op->condition = info->opcode & 15;
		return info->opcode >> 4 == 7 || info->opcode >> 4 == 8
			       ? take_operand(insn, next, PT_OP_JUMP_IF, op)
			       : PT_OP_UNKNOWN;
	case ZYDIS_CATEGORY_AVX2GATHER:
	case ZYDIS_CATEGORY_GATHER:
	case ZYDIS_CATEGORY_SCATTER:
		return take_gather(insn, next, op);
	case ZYDIS_CATEGORY_STRINGOP:
		return take_string(insn, op);
	default:
		return PT_OP_UNKNOWN;
	}
}

static bool is_integer_arithmetic(const struct instruction *insn)
{
	switch (insn->info.mnemonic) {
	case ZYDIS_MNEMONIC_BT:
	case ZYDIS_MNEMONIC_BTC:
	case ZYDIS_MNEMONIC_BTR:
	case ZYDIS_MNEMONIC_BTS: /* A bit number in a register reaches far beyond the operand. */
		return insn->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER ||
		       insn->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
		return false;
	case ZYDIS_MNEMONIC_CRC32:
	case ZYDIS_MNEMONIC_POPCNT:
		return true;
	default:
		break;
	}

	switch (insn->info.meta.category) {
	case ZYDIS_CATEGORY_ADOX_ADCX:
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_BMI2:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_FLAGOP:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LZCNT:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SEMAPHORE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
		return true;
	default:
		return false;
	}
}

static bool is_integer_register(ZydisRegister reg)
{
	switch (ZydisRegisterGetClass(reg)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
	case ZYDIS_REGCLASS_FLAGS:
		return true;
	default:
		return false;
	}
}

static bool is_vector_register(ZydisRegister reg)
{
	switch (ZydisRegisterGetClass(reg)) {
	case ZYDIS_REGCLASS_X87:
	case ZYDIS_REGCLASS_MMX:
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
	case ZYDIS_REGCLASS_MASK:
		return true;
	default:
		return reg == ZYDIS_REGISTER_MXCSR || reg == ZYDIS_REGISTER_X87CONTROL ||
		       reg == ZYDIS_REGISTER_X87STATUS || reg == ZYDIS_REGISTER_X87TAG;
	}
}

/* These name none of the registers that they use. */
static bool uses_vector_state(const ZydisDecodedInstruction *info)
{
	return info->meta.category == ZYDIS_CATEGORY_X87_ALU ||
	       info->mnemonic == ZYDIS_MNEMONIC_EMMS || info->mnemonic == ZYDIS_MNEMONIC_VZEROALL ||
	       info->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER;
}

static bool is_scratch(const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *mem = &operand->mem;

	return mem->type == ZYDIS_MEMOP_TYPE_MEM && mem->base == ZYDIS_REGISTER_RIP &&
	       mem->index == ZYDIS_REGISTER_NONE && mem->segment == ZYDIS_REGISTER_DS &&
	       operand->size >= 8 && operand->size <= PT_SCRATCH_BYTES * 8;
}

/* The only gate between a stranger's bytes and our CPU, so it judges the very bytes that will run,
 * by all their operands, hidden ones too, and allows only what it knows. */
static bool is_confined(const struct pt_snippet *snippet, ZydisMnemonic mnemonic, bool *ret_vector)
{
	struct instruction insn;

	if (!decode(snippet->bytes, snippet->length, &insn) ||
	    insn.info.length != snippet->length || insn.info.mnemonic != mnemonic ||
	    insn.info.raw.disp.offset != snippet->displacement_at ||
	    insn.info.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    insn.info.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ||
	    insn.info.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX)
		return false;

	*ret_vector = uses_vector_state(&insn.info);
	for (size_t i = 0; i < insn.info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &insn.operands[i];

		switch (operand->type) {
		case ZYDIS_OPERAND_TYPE_IMMEDIATE:
			break;
		case ZYDIS_OPERAND_TYPE_MEMORY:
			if (!is_scratch(operand))
				return false;
			break;
		case ZYDIS_OPERAND_TYPE_REGISTER:
			if (is_vector_register(operand->reg.value))
				*ret_vector = true;
			else if (!is_integer_register(operand->reg.value))
				return false;
			break;
		default:
			return false;
		}
	}
	return *ret_vector || is_integer_arithmetic(&insn);
}

static const ZydisDecodedOperand *find_modrm_memory(const struct instruction *insn)
{
	for (size_t i = 0; i < insn->info.operand_count; i++)
		if (insn->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    insn->operands[i].encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM)
			return &insn->operands[i];
	return NULL;
}

static void snippet_add(struct pt_snippet *snippet, const void *bytes, size_t size)
{
	memcpy(snippet->bytes + snippet->length, bytes, size);
	snippet->length += size;
}

/* Copies the instruction with its address, and the prefixes that bear on it, replaced by 0(%rip).
 */
static void redirect(const ZydisDecodedInstruction *info, const uint8_t *bytes,
		     struct pt_snippet *snippet)
{
	const ZydisDecodedInstructionRaw *raw = &info->raw;
	size_t tail = raw->modrm.offset + 1 + !!(info->attributes & ZYDIS_ATTRIB_HAS_SIB) +
		      raw->disp.size / 8;
	const uint8_t address[5] = { raw->modrm.reg << 3 | 5 };

	for (size_t i = 0; i < raw->prefix_count; i++)
		if (raw->prefixes[i].type != ZYDIS_PREFIX_TYPE_IGNORED &&
		    !strchr("\x26\x2e\x36\x3e\x64\x65\x67", bytes[i]))
			snippet_add(snippet, &bytes[i], 1);
	snippet_add(snippet, bytes + raw->prefix_count, raw->modrm.offset - raw->prefix_count);
	snippet->displacement_at = snippet->length + 1;
	snippet_add(snippet, address, sizeof(address));
	snippet_add(snippet, bytes + tail, info->length - tail);
}

void pt_op_decode(uint64_t address, const uint8_t *bytes, size_t size, struct pt_op *ret,
		  struct pt_snippet *ret_snippet)
{
	struct instruction insn;

	*ret = (struct pt_op){};
	if (!decode(bytes, size, &insn))
		return;

	uint64_t next = address + insn.info.length;
	ret->length = insn.info.length;
	ret->short_address = insn.info.address_width == 32;
	ret->kind = take_interpreted(&insn, next, ret);
	if (ret->kind != PT_OP_UNKNOWN)
		return;

	const ZydisDecodedOperand *memory = find_modrm_memory(&insn);
	*ret_snippet = (struct pt_snippet){};
	ret->size = 0;
	if (!memory) {
		snippet_add(ret_snippet, bytes, insn.info.length);
	} else if (memory->mem.type == ZYDIS_MEMOP_TYPE_MEM) {
		take_address(memory, next, ret);
		redirect(&insn.info, bytes, ret_snippet);
	} else {
		return;
	}
	if (is_confined(ret_snippet, insn.info.mnemonic, &ret->vector))
		ret->kind = PT_OP_COMPUTE;
}
