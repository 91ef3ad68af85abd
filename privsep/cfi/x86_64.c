#include "privsep/cfi/target.h"

#define PLT_ENTRY_BYTES 16
#define ANY_BYTE 0

/* The PLT entries that push words, for lazy binding. All others are a bare jump. */
static const struct plt_shape {
	uint8_t code[PLT_ENTRY_BYTES];
	uint8_t pushed_before; /* Words that the entry which jumped here has pushed. */
	uint8_t after_push[2]; /* The offsets at which one more is there, or 0. */
} plt_shapes[] = {
	{ { 0xff, 0x25, [6] = 0x68 }, 0, { 11 } },	/* jmp; push index */
	{ { 0xf3, 0x0f, 0x1e, 0xfa, 0x68 }, 0, { 9 } }, /* endbr64; push index */
	{ { 0xff, 0x35 }, 1, { 6 } },			/* The first entry: push link_map */
	{ { 0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0x53, 0xff, 0x35 }, 0, { 6, 12 } }, /* mold's first */
};

static const struct plt_shape *find_shape(const uint8_t *code)
{
	static const struct plt_shape jump;

	for (size_t i = 0; i < PT_COUNT(plt_shapes); i++) {
		const uint8_t *pattern = plt_shapes[i].code;
		size_t at = 0;

		while (at < PLT_ENTRY_BYTES && (pattern[at] == ANY_BYTE || pattern[at] == code[at]))
			at++;
		if (at == PLT_ENTRY_BYTES)
			return &plt_shapes[i];
	}
	return &jump;
}

static void describe_plt(struct pt_bytes code, pt_cfi_row_visitor *visit, void *context)
{
	visit(context, 0, &pt_cfi_target_x86_64.on_entry);
	for (size_t at = 0; at + PLT_ENTRY_BYTES <= code.size; at += PLT_ENTRY_BYTES) {
		const struct plt_shape *shape = find_shape(code.data + at);
		struct pt_cfi_rule rule = pt_cfi_target_x86_64.on_entry;

		rule.cfa_offset += 8 * shape->pushed_before;
		visit(context, at, &rule);
		for (size_t i = 0; i < PT_COUNT(shape->after_push) && shape->after_push[i]; i++) {
			rule.cfa_offset += 8;
			visit(context, at + shape->after_push[i], &rule);
		}
	}
}

/* The frame pointer is the first thing pushed, and is set up before the frame grows further. */
static bool complete_go_rule(struct pt_cfi_rule *rule)
{
	if (rule->cfa_offset == 16) {
		rule->places[PT_CFI_FRAME] = PT_CFI_AT_CFA;
		rule->operands[PT_CFI_FRAME] = -16;
	}
	return rule->cfa_offset <= 16;
}

const struct pt_cfi_target pt_cfi_target_x86_64 = {
	.elf_machine = EM_X86_64,
	.arch = PT_ARCH_X86_64,
	.registers = PT_CFI_REGISTERS_X86_64,
	.on_entry = { .kind = PT_CFI_PLAIN,
		      .cfa_register = 7,
		      .cfa_offset = 8,
		      .places[PT_CFI_RETURN] = PT_CFI_AT_CFA,
		      .operands[PT_CFI_RETURN] = -8 },
	.system_call = PT_CFI_CODE(0x0f, 0x05),
	.sigreturn = PT_CFI_CODE(0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05), /* mov $15, %rax */
	.describe_plt = describe_plt,
	.complete_go_rule = complete_go_rule,
};
