#include "privsep/cfi/target.h"

#define INSTRUCTION_BYTES 4
#define PLT_HEADER_BYTES 32

/* Only the first entry touches the stack, for lazy binding, perhaps after a BTI landing pad. */
static void describe_plt(struct pt_bytes code, pt_cfi_row_visitor *visit, void *context)
{
	static const uint8_t push_x16_x30[INSTRUCTION_BYTES] = { 0xf0, 0x7b, 0xbf, 0xa9 };
	struct pt_cfi_rule pushed = pt_cfi_target_aarch64.on_entry;

	pushed.cfa_offset = 16;
	visit(context, 0, &pt_cfi_target_aarch64.on_entry);
	if (code.size < PLT_HEADER_BYTES)
		return;
	for (size_t at = 0; at <= INSTRUCTION_BYTES; at += INSTRUCTION_BYTES) {
		if (memcmp(code.data + at, push_x16_x30, INSTRUCTION_BYTES) == 0) {
			visit(context, at + INSTRUCTION_BYTES, &pushed);
			visit(context, PLT_HEADER_BYTES, &pt_cfi_target_aarch64.on_entry);
			return;
		}
	}
}

/* A function without a frame has left the frame pointer alone. */
static bool complete_go_rule(struct pt_cfi_rule *rule)
{
	return rule->cfa_offset == 0;
}

const struct pt_cfi_target pt_cfi_target_aarch64 = {
	.elf_machine = EM_AARCH64,
	.arch = PT_ARCH_AARCH64,
	.registers = PT_CFI_REGISTERS_AARCH64,
	.on_entry = { .kind = PT_CFI_PLAIN,
		      .cfa_register = 31,
		      .places[PT_CFI_RETURN] = PT_CFI_IN_REGISTER,
		      .operands[PT_CFI_RETURN] = 30 },
	.system_call = PT_CFI_CODE(0x01, 0x00, 0x00, 0xd4),
	.sigreturn = PT_CFI_CODE(0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4), /* mov x8, #139 */
	.describe_plt = describe_plt,
	.complete_go_rule = complete_go_rule,
};
