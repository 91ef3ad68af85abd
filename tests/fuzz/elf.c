/* The indexer on a file's bytes: symbols, PLT entries, the CFI compiler and source lines. */
#include "privsep/cfi/compile.h"
#include "privsep/indexer/image.h"
#include "symbol/cfi.h"
#include "tests/fuzz/tables.h"

static void check_unwind_table(const struct pt_buf *compiled)
{
	struct pt_bytes bytes = { (const void *)compiled->data, compiled->size };

	if (!bytes.size)
		return;

	const struct pt_cfi_header *header = (const void *)bytes.data;
	struct pt_cfi_table table = pt_cfi_open(bytes, header->arch);
	require(table.header.n_rows == header->n_rows && bytes.size % 8 == 0);
	for (size_t row = 0; row < header->n_rows; row++) {
		require(!row || table.offsets[row - 1] < table.offsets[row]);
		require(table.row_rules[row] < header->n_rules);
	}
}

static void index_image(struct pt_image *image)
{
	PT_SCOPED(pt_draft) draft = { 0 };
	PT_SCOPED(pt_draft) kernel = { 0 };
	uint64_t offsets[16];

	require(pt_image_functions(image, &draft) == 0);
	if (pt_cfi_compile(image->elf, NULL, &draft.parts[PT_INDEX_UNWIND]) == 0)
		check_unwind_table(&draft.parts[PT_INDEX_UNWIND]);
	for (size_t i = 0; i < PT_COUNT(offsets); i++)
		offsets[i] = 0x100 + 48 * i;
	require(pt_image_lines(image, offsets, PT_COUNT(offsets), &draft) == 0);
	check_draft(&draft);

	if (pt_image_kernel_functions(image, "", &kernel) == 0)
		check_draft(&kernel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pt_bytes input = { data, size };
	PT_AUTO_FD fd = file_of(input);
	PT_AUTO_FREE char *copy = copy_of(input);
	PT_SCOPED(pt_image) image = { 0 };

	if (pt_image_open(&image, fd, NULL) < 0)
		return 0;
	/* A sanitizer sees no read past the end of a mapped file. */
	elf_end(image.elf);
	image.elf = elf_memory(copy, size);
	index_image(&image);
	return 0;
}
