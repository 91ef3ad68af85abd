/* Prints the unwind table of an ELF file, a row a line: the file offset, then the CFA, the return
 * address and the frame pointer, spelled as readelf does. */
#include <fcntl.h>
#include <stdio.h>

#include "privsep/cfi/compile.h"
#include "symbol/cfi.h"

static void print_place(const struct pt_cfi_rule *rule, enum pt_cfi_column column)
{
	if (rule->places[column] == PT_CFI_AT_CFA)
		printf(" c%+d", rule->operands[column]);
	else if (rule->places[column] == PT_CFI_IN_REGISTER)
		printf(" r%d", rule->operands[column]);
	else
		printf(rule->places[column] == PT_CFI_UNCHANGED ? " u" : " exp");
}

static void print_rule(const struct pt_cfi_rule *rule)
{
	static const char *const kinds[] = {
		[PT_CFI_NONE] = "none",	    [PT_CFI_INDIRECT] = "indirect", [PT_CFI_ROOT] = "root",
		[PT_CFI_SIGNAL] = "signal", [PT_CFI_OPAQUE] = "opaque",
	};

	if (rule->kind != PT_CFI_PLAIN) {
		puts(kinds[rule->kind]);
		return;
	}
	printf("r%d%+d", rule->cfa_register, rule->cfa_offset);
	print_place(rule, PT_CFI_RETURN);
	print_place(rule, PT_CFI_FRAME);
	putchar('\n');
}

int main(int argc, char **argv)
{
	PT_AUTO_FD fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	PT_SCOPED(pt_buf) out = { 0 };
	struct pt_cfi_header header = { 0 };

	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	int rc = elf ? pt_cfi_compile(elf, NULL, &out) : -EINVAL;
	elf_end(elf);
	if (rc < 0) {
		fprintf(stderr, "usage: cfi ELF-FILE: %s\n", strerror(-rc));
		return 1;
	}

	memcpy(&header, pt_buf_text(&out), pt_min(out.size, sizeof(header)));
	struct pt_cfi_table table =
		pt_cfi_open((struct pt_bytes){ (uint8_t *)out.data, out.size }, header.arch);
	for (size_t row = 0; row < table.header.n_rows; row++) {
		printf("%x ", table.offsets[row]);
		print_rule(&table.rules[table.row_rules[row]]);
	}
	return 0;
}
