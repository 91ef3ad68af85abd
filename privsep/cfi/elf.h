/* Finding the parts of an ELF file. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* The section of that name that has contents, or NULL. `elf` and `ret` may be NULL. */
Elf_Scn *pt_elf_section(Elf *elf, const char *name, GElf_Shdr *ret);

/* The program header of that type which holds `*address`, or any if that is NULL. */
bool pt_elf_segment(Elf *elf, uint32_t type, const uint64_t *address, GElf_Phdr *ret);
