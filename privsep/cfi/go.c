#include "privsep/cfi/go.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define FLAG_WRITES_SP 2
#define MAX_PADDING_BYTES 64

/* Offsets count from here. */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_bytes, pointer_bytes;
	uint64_t n_functions, n_files, text_address;
	uint64_t names, units, files, values, functions;
};

/* Sorted by position. One more than there are functions ends the last. */
struct place {
	uint32_t position, record;
};

/* The beginning of one. */
struct record {
	uint32_t position, name, argument_bytes, defer_return, frame_sizes;
	uint32_t files, lines, n_tables, unit;
	uint8_t rest[8]; /* A kind and flags, which from Go 1.20 on follow a line number. */
};

/* All from an offset within a part on. */
static struct pt_cfi_reader seek(const Elf_Data *data, uint64_t part, uint64_t offset)
{
	struct pt_cfi_reader reader = { data->d_buf, (const uint8_t *)data->d_buf + data->d_size };

	pt_cfi_read_block(&reader, part);
	pt_cfi_read_block(&reader, offset);
	return reader;
}

static bool copy(struct pt_cfi_reader reader, void *to, size_t size)
{
	struct pt_cfi_reader bytes = pt_cfi_read_block(&reader, size);

	return !bytes.failed && memcpy(to, bytes.at, size);
}

static bool read_places(const Elf_Data *data, const struct header *header, uint64_t index,
			struct place ret[2])
{
	return copy(seek(data, header->functions, index * sizeof(*ret)), ret,
		    sizeof(*ret) + sizeof(ret->position));
}

/* From Go 1.26 on the header has no address. That of .text will do if no C code shares it. */
static uint64_t find_text(Elf *elf, const Elf_Data *data, const struct header *header)
{
	struct place last[2];
	GElf_Shdr text;

	if (header->text_address)
		return header->text_address;
	if (!read_places(data, header, header->n_functions - 1, last) ||
	    !pt_elf_section(elf, ".text", &text))
		return 0;
	return text.sh_size - last[1].position < MAX_PADDING_BYTES ? text.sh_addr : 0;
}

int pt_go_functions(Elf *elf, pt_go_function_visitor *visit, void *context)
{
	Elf_Data *data = elf_rawdata(pt_elf_section(elf, ".gopclntab", NULL)
					     ?: pt_elf_section(elf, ".data.rel.ro.gopclntab", NULL),
				     NULL);
	struct header header;
	struct place places[2];
	struct record record;
	int r = 0;

	if (!data || !data->d_buf || !copy(seek(data, 0, 0), &header, sizeof(header)) ||
	    (header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20) ||
	    header.pointer_bytes != sizeof(uint64_t))
		return 0;

	uint64_t text = find_text(elf, data, &header);

	for (uint64_t i = 0;
	     text && r >= 0 && i < header.n_functions && read_places(data, &header, i, places);
	     i++) {
		if (places[1].position <= places[0].position ||
		    !copy(seek(data, header.functions, places[0].record), &record, sizeof(record)))
			continue;

		struct pt_cfi_reader name = seek(data, header.names, record.name);
		struct pt_go_function function = {
			.address = text + places[0].position,
			.size = places[1].position - places[0].position,
			.name = (const char *)name.at,
			.instruction_bytes = header.instruction_bytes,
			.switches_stacks =
				record.rest[header.magic == MAGIC_GO_1_18 ? 1 : 5] & FLAG_WRITES_SP,
		};

		if (record.frame_sizes)
			function.frame_sizes = seek(data, header.values, record.frame_sizes);
		if (memchr(name.at, '\0', name.end - name.at))
			r = visit(context, &function);
	}
	return r;
}

/* Pairs of a change of the value, with its sign in the lowest bit, and the length that it holds
 * for. The value starts as -1, so a change of 0 can end the list. */
void pt_go_frames(const struct pt_go_function *function, pt_go_frame_visitor *visit, void *context)
{
	struct pt_cfi_reader reader = function->frame_sizes;
	uint32_t value = UINT32_MAX;

	for (uint64_t offset = 0; offset < function->size && pt_cfi_more(&reader);) {
		uint32_t change = pt_cfi_read_unsigned(&reader);
		uint64_t length = (uint32_t)pt_cfi_read_unsigned(&reader);

		if (!change || !length)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		visit(context, offset, (int32_t)value);
		offset += length * function->instruction_bytes;
	}
}
