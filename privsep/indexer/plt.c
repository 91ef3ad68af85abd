/* PLT entries have no symbols, and each linker lays them out in its own way. But every one jumps
 * through a slot of the GOT, and the slot's relocation names the function. */
#include "base/table.h"
#include "privsep/indexer/image.h"

#define ENTRY_BYTES 16

struct slot {
	uint64_t key; /* Its address. */
	const char *name;
};

struct slots {
	PT_TABLE(struct slot) table;
};

static void slots_clear(struct slots *slots)
{
	pt_table_clear(&slots->table);
}

static int read_relocations(Elf *elf, const char *section_name, struct slots *slots)
{
	Elf_Data *relocations = elf_getdata(pt_elf_section(elf, section_name, NULL), NULL);
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(pt_elf_section(elf, ".dynsym", &header), NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!symbols)
		return 0;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);

		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		     type != R_AARCH64_JUMP_SLOT) ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			continue;

		struct slot *slot = pt_table_put(&slots->table, &relocation.r_offset);
		if (!slot)
			return -ENOMEM;
		slot->name = elf_strptr(elf, header.sh_link, symbol.st_name);
	}
	return 0;
}

/* Looks at the `size` bytes at `code`, which load at `address`. If a jump through a slot starts
 * there, returns the slot's address; else 0. */
typedef uint64_t jump_decoder(const uint8_t *code, size_t size, uint64_t address);

/* jmp *displacement(%rip) */
static uint64_t decode_x86_64(const uint8_t *code, size_t size, uint64_t address)
{
	int32_t displacement;

	if (size < 6 || code[0] != 0xff || code[1] != 0x25)
		return 0;
	memcpy(&displacement, code + 2, sizeof(displacement));
	return address + 6 + displacement;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t decode_aarch64(const uint8_t *code, size_t size, uint64_t address)
{
	uint32_t words[2];

	if (size < sizeof(words) || address % 4)
		return 0;
	memcpy(words, code, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return 0;

	uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
	pages = (pages ^ 1 << 20) - (1 << 20); /* It is signed. */
	return (address & ~UINT64_C(4095)) + pages * 4096 + (words[1] >> 10 & 4095) * 8;
}

static int add_entries(const struct pt_image *image, const char *section_name, bool x86,
		       struct slots *slots, struct pt_draft *draft)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(pt_elf_section(image->elf, section_name, &header), NULL);
	jump_decoder *decode = x86 ? decode_x86_64 : decode_aarch64;
	int r = 0;

	if (!data || !data->d_buf)
		return 0;

	size_t size = header.sh_entsize == 8 ? 8 : ENTRY_BYTES;

	for (size_t at = 0; r >= 0 && at < data->d_size; at++) {
		uint64_t target =
			decode((uint8_t *)data->d_buf + at, data->d_size - at, header.sh_addr + at);
		const struct slot *slot = target ? pt_table_get(&slots->table, &target) : NULL;

		/* On x86-64 other instructions may come before the jump. */
		if (slot && slot->name && *slot->name)
			r = pt_image_add(image, draft, header.sh_addr + (x86 ? at - at % size : at),
					 size, false, slot->name, PT_STANDING_STUB);
	}
	return r;
}

int pt_image_add_plt(const struct pt_image *image, struct pt_draft *draft)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	PT_SCOPED(slots) slots = { 0 };
	GElf_Ehdr file;

	if (!gelf_getehdr(image->elf, &file) ||
	    (file.e_machine != EM_X86_64 && file.e_machine != EM_AARCH64))
		return 0;

	int r = read_relocations(image->elf, ".rela.plt", &slots);
	if (r >= 0 && pt_elf_section(image->elf, ".plt.got", NULL))
		r = read_relocations(image->elf, ".rela.dyn", &slots);
	for (size_t i = 0; r >= 0 && i < PT_COUNT(sections); i++)
		r = add_entries(image, sections[i], file.e_machine == EM_X86_64, &slots, draft);
	return r;
}
