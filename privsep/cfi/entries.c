#include "privsep/cfi/entries.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "privsep/cfi/compile.h"

struct frames {
	const unsigned char *ident;
	Elf_Data *data;
	uint64_t address; /* At which the data is loaded. */
	bool is_eh_frame;
};

static uint64_t read_encoded(const struct frames *frames, struct pt_cfi_reader *reader,
			     uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return pt_cfi_read_fixed(reader, frames->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
	case DW_EH_PE_uleb128:
		return pt_cfi_read_unsigned(reader);
	case DW_EH_PE_sleb128:
		return pt_cfi_read_signed(reader);
	case DW_EH_PE_udata2:
		return pt_cfi_read_fixed(reader, 2);
	case DW_EH_PE_sdata2:
		return (int16_t)pt_cfi_read_fixed(reader, 2);
	case DW_EH_PE_udata4:
		return pt_cfi_read_fixed(reader, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)pt_cfi_read_fixed(reader, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return pt_cfi_read_fixed(reader, 8);
	default:
		pt_cfi_fail(reader);
		return 0;
	}
}

static uint64_t read_address(const struct frames *frames, struct pt_cfi_reader *reader,
			     uint8_t encoding)
{
	uint64_t here = frames->address + (reader->at - (const uint8_t *)frames->data->d_buf);
	uint64_t value = read_encoded(frames, reader, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & 0xf0)
		pt_cfi_fail(reader);
	return value;
}

static bool parse_augmentation(const struct frames *frames, const Dwarf_CIE *cie,
			       struct pt_cfi_common *common)
{
	if (cie->augmentation[0] != 'z')
		return !cie->augmentation[0];

	struct pt_cfi_reader data = { cie->augmentation_data,
				      cie->augmentation_data + cie->augmentation_data_size };
	size_t letters = strnlen(cie->augmentation, 16);

	common->has_augmentation = true;
	for (size_t i = 1; i < letters; i++) {
		char letter = cie->augmentation[i];

		if (letter == 'R')
			common->address_encoding = pt_cfi_read_byte(&data);
		else if (letter == 'L')
			pt_cfi_read_byte(&data);
		else if (letter == 'P')
			read_encoded(frames, &data, pt_cfi_read_byte(&data));
		else if (letter == 'S')
			common->is_signal_frame = true;
	}
	return !data.failed;
}

static bool parse_common(const struct frames *frames, Dwarf_Off offset, struct pt_cfi_common *ret)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (offset >= frames->data->d_size ||
	    dwarf_next_cfi(frames->ident, frames->data, frames->is_eh_frame, offset, &next,
			   &entry) ||
	    !dwarf_cfi_cie_p(&entry) ||
	    entry.cie.initial_instructions > entry.cie.initial_instructions_end)
		return false;

	*ret = (struct pt_cfi_common){
		.program = { entry.cie.initial_instructions, entry.cie.initial_instructions_end },
		.code_factor = entry.cie.code_alignment_factor,
		.data_factor = entry.cie.data_alignment_factor,
		.return_register = entry.cie.return_address_register,
		.from_debug_frame = !frames->is_eh_frame,
	};
	return parse_augmentation(frames, &entry.cie, ret);
}

/* Fills in all but what is common. Linkers leave discarded functions at address 0. */
static bool parse_function(const struct frames *frames, const Dwarf_FDE *fde,
			   struct pt_cfi_entry *entry)
{
	struct pt_cfi_reader reader = { fde->start, fde->end };

	if (fde->start > fde->end)
		return false;
	entry->address = read_address(frames, &reader, entry->common.address_encoding);
	entry->size = read_encoded(frames, &reader, entry->common.address_encoding);
	if (entry->common.has_augmentation)
		pt_cfi_read_block(&reader, pt_cfi_read_unsigned(&reader));
	entry->program = reader;
	return !reader.failed && entry->address && entry->address + entry->size > entry->address;
}

static int visit_frames(const struct frames *frames, pt_cfi_entry_visitor *visit, void *context)
{
	struct pt_cfi_entry entry;
	Dwarf_Off common_offset = (Dwarf_Off)-1;
	bool common_ok = false;

	if (!frames->data || !frames->data->d_buf)
		return 0;
	for (Dwarf_Off offset = 0, next = 0; offset < frames->data->d_size; offset = next) {
		Dwarf_CFI_Entry raw;
		int status = dwarf_next_cfi(frames->ident, frames->data, frames->is_eh_frame,
					    offset, &next, &raw);

		if (status > 0 || next <= offset)
			break;
		if (status < 0 || dwarf_cfi_cie_p(&raw))
			continue;
		if (raw.fde.CIE_pointer != common_offset) {
			common_offset = raw.fde.CIE_pointer;
			common_ok = parse_common(frames, common_offset, &entry.common);
		}

		int rc = common_ok && parse_function(frames, &raw.fde, &entry)
				 ? visit(context, &entry)
				 : 0;
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* A file stripped of its section headers still tells the C++ runtime where .eh_frame begins. */
static void find_loaded_eh_frame(Elf *elf, struct frames *frames)
{
	struct frames header = { .ident = frames->ident };
	GElf_Phdr segment;

	if (!pt_elf_segment(elf, PT_GNU_EH_FRAME, NULL, &segment))
		return;
	header.address = segment.p_vaddr;
	header.data = elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_BYTE);
	if (!header.data || header.data->d_size < 4)
		return;

	const uint8_t *bytes = header.data->d_buf; /* A version, three encodings, the address. */
	struct pt_cfi_reader reader = { bytes + 4, bytes + header.data->d_size };

	frames->address = read_address(&header, &reader, bytes[1]);
	if (reader.failed || !pt_elf_segment(elf, PT_LOAD, &frames->address, &segment))
		return;

	uint64_t skipped = frames->address - segment.p_vaddr;
	frames->data = elf_getdata_rawchunk(elf, segment.p_offset + skipped,
					    segment.p_filesz - skipped, ELF_T_BYTE);
}

static Elf_Data *find_debug_frame(Elf *elf)
{
	GElf_Shdr header;
	Elf_Scn *section = pt_elf_section(elf, ".debug_frame", &header);

	if (!section || ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
		return NULL;
	return elf_getdata(section, NULL);
}

int pt_cfi_entries(Elf *elf, Elf *debug, pt_cfi_entry_visitor *visit, void *context)
{
	const int native = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB;
	struct frames frames = { .ident = (unsigned char *)elf_getident(elf, NULL),
				 .is_eh_frame = true };
	GElf_Shdr header;

	if (!frames.ident || frames.ident[EI_DATA] != native)
		return 0;

	Elf_Scn *section = pt_elf_section(elf, ".eh_frame", &header);
	if (section) {
		frames.data = elf_rawdata(section, NULL);
		frames.address = header.sh_addr;
	} else {
		find_loaded_eh_frame(elf, &frames);
	}

	int rc = visit_frames(&frames, visit, context);
	if (rc < 0)
		return rc;

	frames = (struct frames){ .ident = frames.ident, .data = find_debug_frame(elf) };
	if (!frames.data)
		frames.data = find_debug_frame(debug);
	return visit_frames(&frames, visit, context);
}

struct function_visit {
	pt_cfi_function_visitor *visit;
	void *context;
};

static int visit_function(void *context, const struct pt_cfi_entry *entry)
{
	const struct function_visit *outer = context;
	return outer->visit(outer->context, entry->address, entry->size);
}

int pt_cfi_functions(Elf *elf, Elf *debug, pt_cfi_function_visitor *visit, void *context)
{
	return pt_cfi_entries(elf, debug, visit_function,
			      &(struct function_visit){ visit, context });
}
