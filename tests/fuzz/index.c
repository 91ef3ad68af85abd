/* The input as an index from an indexer that has been subverted, and as the text of kallsyms. */
#include "privsep/indexer/kallsyms.h"
#include "tests/fuzz/tables.h"

static void look_up(const struct pt_index *index, uint64_t position)
{
	PT_SCOPED(pt_buf) name = { 0 };
	struct pt_function found;

	if (!pt_index_find(index, position, &found))
		return;
	require(found.number < pt_index_count(index) && position - found.start < found.size);
	pt_index_name(index, &found, &name);
	require(name.size <= PT_INDEX_MAX_NAME && strlen(pt_buf_text(&name)) == name.size);
}

static void read_index(struct pt_bytes input)
{
	PT_AUTO_FREE uint8_t *copy = copy_of(input);
	struct pt_index index;

	if (pt_index_parse(copy, input.size, &index) < 0)
		return;
	for (size_t i = 0; i < PT_INDEX_PARTS; i++) {
		size_t offset = index.parts[i].data - copy;

		require(offset % 8 == 0 && offset <= input.size &&
			index.parts[i].size <= input.size - offset);
	}
	for (size_t i = 0; i < pt_index_count(&index); i++) {
		struct pt_function function = pt_index_function(&index, i);

		look_up(&index, function.start);
		look_up(&index, (uint64_t)function.start + function.size);
	}
}

static void read_kallsyms(struct pt_bytes input, bool extras_only)
{
	PT_AUTO_FD fd = file_of(input);
	PT_SCOPED(pt_draft) draft = { 0 };

	if (pt_kallsyms_index(fd, "", extras_only, &draft, NULL) == 0)
		check_draft(&draft);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pt_bytes input = { data, size };

	read_index(input);
	read_kallsyms(input, size % 2);
	return 0;
}
