#include "opener/outline.h"

#include <elf.h>
#include <endian.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_HEADERS 256
#define NATIVE_ORDER (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)

static bool read_at(int fd, void *data, size_t size, uint64_t offset)
{
	return pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

bool pt_build_id_find(const void *notes, size_t size, size_t align, struct pt_build_id *ret)
{
	const uint8_t *bytes = notes;
	Elf64_Nhdr note; /* The same in both classes. */

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		memcpy(&note, bytes + at, sizeof(note));
		uint64_t name = at + sizeof(note), body = pt_round_up(name + note.n_namesz, align);

		if (body + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			*ret = (struct pt_build_id){ pt_min(note.n_descsz, PT_BUILD_ID_MAX) };
			memcpy(ret->bytes, bytes + body, ret->size);
			return true;
		}
		at = pt_round_up(body + note.n_descsz, align);
	}
	return false;
}

static void add_header(int fd, const Elf64_Phdr *header, struct pt_outline *outline)
{
	if (header->p_type == PT_LOAD && outline->n_segments < PT_OUTLINE_MAX_SEGMENTS) {
		outline->segments[outline->n_segments++] = (struct pt_segment){
			.offset = header->p_offset,
			.address = header->p_vaddr,
			.size = header->p_filesz,
			.executable = header->p_flags & PF_X,
		};
	} else if (header->p_type == PT_NOTE && !outline->build_id.size) {
		uint8_t notes[4096];
		size_t size = pt_min(header->p_filesz, sizeof(notes));

		if (read_at(fd, notes, size, header->p_offset))
			pt_build_id_find(notes, size, header->p_align == 8 ? 8 : 4,
					 &outline->build_id);
	}
}

static Elf64_Phdr widen(const Elf32_Phdr *narrow)
{
	return (Elf64_Phdr){ .p_type = narrow->p_type,
			     .p_flags = narrow->p_flags,
			     .p_offset = narrow->p_offset,
			     .p_vaddr = narrow->p_vaddr,
			     .p_filesz = narrow->p_filesz,
			     .p_align = narrow->p_align };
}

int pt_outline_read(int fd, struct pt_outline *ret)
{
	union {
		Elf64_Ehdr wide;
		Elf32_Ehdr narrow;
	} file;
	union {
		Elf64_Phdr wide[MAX_HEADERS];
		Elf32_Phdr narrow[MAX_HEADERS];
	} headers;

	memset(ret, 0, sizeof(*ret));
	if (!read_at(fd, &file, sizeof(file), 0) ||
	    memcmp(file.wide.e_ident, ELFMAG, SELFMAG) != 0 ||
	    file.wide.e_ident[EI_DATA] != NATIVE_ORDER)
		return -ENOEXEC;

	bool wide = file.wide.e_ident[EI_CLASS] == ELFCLASS64;
	size_t count = pt_min(wide ? file.wide.e_phnum : file.narrow.e_phnum, MAX_HEADERS);

	if (!read_at(fd, &headers, count * (wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)),
		     wide ? file.wide.e_phoff : file.narrow.e_phoff))
		return -ENOEXEC;
	for (size_t i = 0; i < count; i++) {
		Elf64_Phdr header = wide ? headers.wide[i] : widen(&headers.narrow[i]);
		add_header(fd, &header, ret);
	}
	return 0;
}

bool pt_outline_address(const struct pt_outline *outline, uint64_t offset, uint64_t *ret)
{
	for (size_t i = 0; i < outline->n_segments; i++) {
		const struct pt_segment *segment = &outline->segments[i];

		if (offset - segment->offset < segment->size) {
			*ret = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool pt_outline_offset(const struct pt_outline *outline, uint64_t address, uint64_t *ret)
{
	for (size_t i = 0; i < outline->n_segments; i++) {
		const struct pt_segment *segment = &outline->segments[i];

		if (address - segment->address < segment->size) {
			*ret = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

size_t pt_build_id_significant(const struct pt_build_id *id)
{
	size_t size = pt_min(id->size, PT_BUILD_ID_MAX);

	while (size && !id->bytes[size - 1])
		size--;
	return size;
}

bool pt_build_id_equal(const struct pt_build_id *a, const struct pt_build_id *b)
{
	size_t size = pt_build_id_significant(a);
	return size == pt_build_id_significant(b) && memcmp(a->bytes, b->bytes, size) == 0;
}

void pt_build_id_path(const struct pt_build_id *id, char ret[PT_BUILD_ID_PATH_SIZE])
{
	*ret = '\0';
	for (size_t i = 0; i < pt_min(id->size, PT_BUILD_ID_MAX); i++)
		ret += sprintf(ret, "%02x%s", id->bytes[i], i ? "" : "/");
}
