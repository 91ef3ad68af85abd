#include "privsep/indexer/image.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#include "privsep/cfi/compile.h"
#include "privsep/cfi/go.h"

#define MAX_DEBUGDATA_BYTES (256 * PT_MIB)

int pt_image_open(struct pt_image *image, int fd, struct pt_error *err)
{
	elf_version(EV_CURRENT);
	image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf_kind(image->elf) != ELF_K_ELF || pt_outline_read(fd, &image->outline) < 0)
		return pt_fail(err, -ENOEXEC, "its file is damaged, or is not ELF");
	return 0;
}

static bool has_checksum(Elf *debug, Elf *elf)
{
	GElf_Word wanted;
	size_t size;
	const char *bytes = elf_rawfile(debug, &size);

	return bytes && dwelf_elf_gnu_debuglink(elf, &wanted) &&
	       crc32_z(0, (const Bytef *)bytes, size) == wanted;
}

void pt_image_add_debug(struct pt_image *image, int fd)
{
	Elf *debug = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	if (elf_kind(debug) == ELF_K_ELF &&
	    (image->outline.build_id.size || has_checksum(debug, image->elf)))
		image->debug = debug;
	else
		elf_end(debug);
}

void pt_image_clear(struct pt_image *image)
{
	elf_end(PT_MOVE(image->debug));
	elf_end(PT_MOVE(image->elf));
}

int pt_image_add(const struct pt_image *image, struct pt_draft *draft, uint64_t address,
		 uint64_t size, bool open, const char *name, enum pt_standing standing)
{
	uint64_t offset;

	if (!pt_outline_offset(&image->outline, address, &offset))
		return 0;
	return pt_draft_add(draft, offset, size, open, name, standing);
}

struct symbols {
	Elf *elf;
	Elf_Data *data;
	GElf_Shdr header;
};

static bool open_symbols(Elf *elf, const char *name, struct symbols *ret)
{
	ret->elf = elf;
	ret->data = elf_getdata(pt_elf_section(elf, name, &ret->header), NULL);
	return ret->data;
}

static const char *name_of(const struct symbols *symbols, const GElf_Sym *symbol)
{
	return elf_strptr(symbols->elf, symbols->header.sh_link, symbol->st_name);
}

static enum pt_standing standing_of(const GElf_Sym *symbol)
{
	switch (GELF_ST_BIND(symbol->st_info)) {
	case STB_LOCAL:
		return PT_STANDING_LOCAL;
	case STB_WEAK:
		return PT_STANDING_WEAK;
	default:
		return PT_STANDING_GLOBAL;
	}
}

/* Assembly code has symbols with no type or no size. Such a one reaches to the next, but that says
 * little in .dynsym, which leaves most symbols out. */
static int add_symbol(const struct pt_image *image, const struct symbols *symbols,
		      const GElf_Sym *symbol, struct pt_draft *draft)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	uint64_t size = symbol->st_size;
	GElf_Shdr home;

	if (symbol->st_shndx == SHN_UNDEF ||
	    (!is_function && (type != STT_NOTYPE || symbols->header.sh_type != SHT_SYMTAB)))
		return 0;
	if (!is_function || !size) {
		if (!gelf_getshdr(elf_getscn(symbols->elf, symbol->st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR) ||
		    symbol->st_value - home.sh_addr >= home.sh_size)
			return 0;
		size = size ? size : home.sh_addr + home.sh_size - symbol->st_value;
	}

	/* $x and its like mark kinds of code on Arm, and .L labels are the compiler's own. */
	const char *name = name_of(symbols, symbol);
	if (!name || !*name || (!is_function && (*name == '$' || *name == '.')))
		return 0;
	return pt_image_add(image, draft, symbol->st_value, size, !symbol->st_size, name,
			    standing_of(symbol));
}

static int add_symbols(const struct pt_image *image, Elf *elf, const char *section,
		       struct pt_draft *draft)
{
	struct symbols symbols;
	GElf_Ehdr file;
	GElf_Sym symbol;
	int r = 0;

	if (!open_symbols(elf, section, &symbols) || !gelf_getehdr(elf, &file))
		return 0;
	for (int i = 0; r >= 0 && gelf_getsym(symbols.data, i, &symbol); i++) {
		if (file.e_machine == EM_ARM)
			symbol.st_value &= ~UINT64_C(1); /* It marks Thumb code. */
		r = add_symbol(image, &symbols, &symbol, draft);
	}
	return r;
}

/* .gnu_debugdata is a whole ELF file, compressed, with the symbols that .dynsym lacks. */
static Elf *open_debugdata(Elf *elf, struct pt_buf *bytes)
{
	Elf_Data *data = elf_rawdata(pt_elf_section(elf, ".gnu_debugdata", NULL), NULL);
	lzma_stream stream = LZMA_STREAM_INIT;

	if (!data || !data->d_buf)
		return NULL;

	lzma_ret r = lzma_stream_decoder(&stream, MAX_DEBUGDATA_BYTES, 0);

	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	while (r == LZMA_OK && (stream.next_out = pt_buf_extend(bytes, 64 * PT_KIB))) {
		stream.avail_out = 64 * PT_KIB;
		r = lzma_code(&stream, LZMA_FINISH);
		pt_buf_truncate(bytes, stream.total_out);
	}
	lzma_end(&stream);
	return r == LZMA_STREAM_END ? elf_memory(bytes->data, bytes->size) : NULL;
}

struct adding {
	const struct pt_image *image;
	struct pt_draft *draft;
};

static int add_unwind_entry(void *context, uint64_t address, uint64_t size)
{
	const struct adding *adding = context;

	return pt_image_add(adding->image, adding->draft, address, size, false, NULL,
			    PT_STANDING_NAMELESS);
}

static int add_go_function(void *context, const struct pt_go_function *function)
{
	const struct adding *adding = context;

	return pt_image_add(adding->image, adding->draft, function->address, function->size, false,
			    function->name, PT_STANDING_LOCAL);
}

int pt_image_functions(const struct pt_image *image, struct pt_draft *draft)
{
	PT_SCOPED(pt_buf) bytes = { .limit = MAX_DEBUGDATA_BYTES };
	struct adding adding = { image, draft };
	Elf *full = pt_elf_section(image->debug, ".symtab", NULL) ? image->debug : image->elf;
	bool stripped = !pt_elf_section(full, ".symtab", NULL);
	Elf *mini = stripped ? open_debugdata(image->elf, &bytes) : NULL;

	int r = add_symbols(image, mini ? mini : full, ".symtab", draft);
	if (r >= 0)
		r = add_symbols(image, image->elf, ".dynsym", draft);
	if (r >= 0 && stripped)
		r = pt_go_functions(image->elf, add_go_function, &adding);
	if (r >= 0)
		r = pt_image_add_plt(image, draft);
	if (r >= 0)
		r = pt_cfi_functions(image->elf, image->debug, add_unwind_entry, &adding);
	if (r >= 0)
		r = pt_draft_settle(draft);
	elf_end(mini);
	return r;
}

int pt_image_kernel_functions(struct pt_image *image, const char *anchor, struct pt_draft *draft)
{
	struct pt_index_region region = { .size = UINT32_MAX };
	struct symbols symbols;
	GElf_Sym symbol;

	if (!open_symbols(image->elf, ".symtab", &symbols))
		return -ENOENT;
	for (int i = 0; !region.address && gelf_getsym(symbols.data, i, &symbol); i++) {
		const char *name = name_of(&symbols, &symbol);

		if (name && pt_streq(name, *anchor ? anchor : "_text"))
			region.address = symbol.st_value;
	}
	if (!region.address)
		return -ENOENT;

	pt_buf_add(&draft->parts[PT_INDEX_REGIONS], &region, sizeof(region));
	image->outline.n_segments = 1;
	image->outline.segments[0] =
		(struct pt_segment){ .address = region.address, .size = region.size };
	return add_symbols(image, image->elf, ".symtab", draft) ?: pt_draft_settle(draft);
}
