#include "event/symbol.h"

#include <elf.h>
#include <endian.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/buf.h"

#define MAX_TABLE_BYTES (256 * PT_MIB)
#define NATIVE_DATA (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)

struct search {
	int fd;
	const char *name;
	const Elf64_Shdr *sections;
	size_t n_sections;
	bool found;
	uint64_t offset;
};

static int read_part(int fd, uint64_t offset, uint64_t size, struct pt_buf *out,
		     struct pt_error *err)
{
	if (size > MAX_TABLE_BYTES)
		return pt_fail(err, -EFBIG,
			       "its symbols take over 256M; give a file offset instead");

	void *data = pt_buf_extend(out, size);
	if (!data)
		return pt_fail_memory(err);
	if (offset > INT64_MAX || pread(fd, data, size, (off_t)offset) != (ssize_t)size)
		return pt_fail(err, -ENOEXEC, "it is not a whole ELF file");
	return 0;
}

static int take_symbol(struct search *search, const Elf64_Sym *symbol, struct pt_error *err)
{
	const Elf64_Shdr *section = &search->sections[symbol->st_shndx];
	uint64_t within = symbol->st_value - section->sh_addr;
	uint64_t offset = section->sh_offset + within;

	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return pt_fail(
			err, -ENOENT,
			"%s only chooses among several functions at start-up; name one of them",
			search->name);
	if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_EXECINSTR) ||
	    within >= section->sh_size)
		return 0;
	if (search->found && offset != search->offset)
		return pt_fail(
			err, -ENOENT,
			"several functions are named %s; give the offset of one instead, such "
			"as %#" PRIx64 " or %#" PRIx64,
			search->name, search->offset, offset);
	search->found = true;
	search->offset = offset;
	return 0;
}

static int search_table(struct search *search, const Elf64_Shdr *table, struct pt_error *err)
{
	const Elf64_Shdr *strings = &search->sections[table->sh_link];
	PT_SCOPED(pt_buf) symbols = { 0 };
	PT_SCOPED(pt_buf) names = { 0 }; /* A buffer ends in a NUL, whatever the file holds. */

	int r = read_part(search->fd, table->sh_offset, table->sh_size, &symbols, err);
	if (r == 0)
		r = read_part(search->fd, strings->sh_offset, strings->sh_size, &names, err);
	for (size_t i = 0; r == 0 && i < symbols.size / sizeof(Elf64_Sym); i++) {
		const Elf64_Sym *symbol = (const Elf64_Sym *)(void *)symbols.data + i;

		if (symbol->st_shndx < search->n_sections && symbol->st_name < names.size &&
		    pt_streq(names.data + symbol->st_name, search->name))
			r = take_symbol(search, symbol, err);
	}
	return r;
}

static const Elf64_Shdr *find_table(const struct search *search, uint32_t type)
{
	for (size_t i = 0; i < search->n_sections; i++)
		if (search->sections[i].sh_type == type &&
		    search->sections[i].sh_link < search->n_sections)
			return &search->sections[i];
	return NULL;
}

int pt_function_offset(int fd, const char *name, uint64_t *ret, struct pt_error *err)
{
	static const uint32_t table_types[] = { SHT_DYNSYM, SHT_SYMTAB };
	PT_SCOPED(pt_buf) sections = { 0 };
	Elf64_Ehdr header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != NATIVE_DATA)
		return pt_fail(err, -ENOEXEC, "it is not a 64-bit ELF file of this machine");

	int r = read_part(fd, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), &sections, err);
	struct search search = { fd, name, (void *)sections.data, header.e_shnum };

	for (size_t i = 0; r == 0 && i < PT_COUNT(table_types); i++) {
		const Elf64_Shdr *table = find_table(&search, table_types[i]);
		r = table ? search_table(&search, table, err) : 0;
	}
	if (r < 0)
		return r;
	if (!search.found)
		return pt_fail(
			err, -ENOENT,
			"it has no function %s; spell it as nm does, or if the file is stripped "
			"give a file offset",
			name);
	*ret = search.offset;
	return 0;
}
