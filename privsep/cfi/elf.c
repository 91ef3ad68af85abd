#include "privsep/cfi/elf.h"

#include "base/util.h"

#define MAX_SEGMENTS 256

Elf_Scn *pt_elf_section(Elf *elf, const char *name, GElf_Shdr *ret)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		const char *found = elf_strptr(elf, names, header.sh_name);
		if (!found || !pt_streq(found, name))
			continue;
		if (ret)
			*ret = header;
		return section;
	}
	return NULL;
}

bool pt_elf_segment(Elf *elf, uint32_t type, const uint64_t *address, GElf_Phdr *ret)
{
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, ret); i++)
		if (ret->p_type == type && (!address || *address - ret->p_vaddr < ret->p_filesz))
			return true;
	return false;
}
