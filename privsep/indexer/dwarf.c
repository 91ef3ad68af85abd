/* Source lines and inlined functions. Each unit that holds any of the addresses is walked once, for
 * all of them: libdw's own search walks it once for each. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "privsep/indexer/image.h"

#define MAX_NESTING 256

struct question {
	uint64_t address;
	uint32_t number;
	bool covered;
	Dwarf_Die unit;
	PT_VEC(Dwarf_Die) scopes; /* The function, then those inlined into it. */
};

struct questions {
	PT_VEC(struct question) list; /* Sorted by address. */
};

static void questions_clear(struct questions *questions)
{
	pt_for_each(question, &questions->list)
		pt_vec_clear(&question->scopes);
	pt_vec_clear(&questions->list);
}

static int by_address(const void *a, const void *b)
{
	return pt_compare(((const struct question *)a)->address,
			  ((const struct question *)b)->address);
}

static size_t first_from(const struct questions *questions, uint64_t address)
{
	size_t low = 0, high = questions->list.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (questions->list.items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Notes the DIE in each question that it covers. Returns whether there was one, or -ENOMEM. */
static int note(struct questions *questions, Dwarf_Die *die, int tag)
{
	Dwarf_Addr base, start, end;
	int found = 0;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		if (start <= 1) /* Code that the linker discarded. */
			continue;
		for (size_t i = first_from(questions, start), stop = first_from(questions, end);
		     i < stop; i++) {
			struct question *question = &questions->list.items[i];

			found = 1;
			if (tag == DW_TAG_compile_unit) {
				question->covered = true;
				question->unit = *die;
			}
			if (tag != DW_TAG_inlined_subroutine)
				question->scopes.count = 0;
			if (tag != DW_TAG_compile_unit && pt_vec_push(&question->scopes, *die) < 0)
				return -ENOMEM;
		}
	}
	return found;
}

static int walk(struct questions *questions, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return 0;
	do {
		int tag = dwarf_tag(&die);

		if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
		    note(questions, &die, tag) < 0)
			return -ENOMEM;
		if (walk(questions, &die, depth + 1) < 0)
			return -ENOMEM;
	} while (dwarf_siblingof(&die, &die) == 0);
	return 0;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static void write_line(struct pt_buf *out, struct question *question, Dwarf_Die *scope,
		       const char *file, uint32_t line)
{
	const struct pt_index_line head = { question->number, line };
	const char *name = NULL, *folder = text_of(&question->unit, DW_AT_comp_dir);

	if (scope)
		name = text_of(scope, DW_AT_linkage_name)
			       ?: text_of(scope, DW_AT_MIPS_linkage_name)
			       ?: text_of(scope, DW_AT_name);
	pt_buf_add(out, &head, sizeof(head));
	pt_demangle(name ? name : "", out);
	pt_buf_add_char(out, '\0');
	if (file && *file != '/' && folder && *folder == '/')
		pt_buf_printf(out, "%s/", folder);
	pt_buf_add_text(out, file ? file : "");
	pt_buf_add_char(out, '\0');
}

/* The line table gives the innermost line, and each inlined function that of its call. */
static void write_answer(struct pt_buf *out, struct question *question)
{
	Dwarf_Line *row = dwarf_getsrc_die(&question->unit, question->address);
	const char *file = dwarf_linesrc(row, NULL, NULL);
	Dwarf_Files *files = NULL;
	int line = 0;

	dwarf_lineno(row, &line);
	dwarf_getsrcfiles(&question->unit, &files, NULL);
	if (row && !question->scopes.count)
		write_line(out, question, NULL, file, line);
	for (size_t i = question->scopes.count; i-- > 0;) {
		Dwarf_Die *scope = &question->scopes.items[i];

		write_line(out, question, scope, file, line);
		file = dwarf_filesrc(files, number_of(scope, DW_AT_call_file, SIZE_MAX), NULL,
				     NULL);
		line = (int)number_of(scope, DW_AT_call_line, 0);
	}
}

int pt_image_lines(const struct pt_image *image, const uint64_t *offsets, size_t count,
		   struct pt_draft *draft)
{
	PT_SCOPED(questions) questions = { 0 };
	Dwarf_Die unit;
	int r = 0;

	for (size_t i = 0; i < count; i++) {
		struct question question = { .number = i };

		if (pt_outline_address(&image->outline, offsets[i], &question.address) &&
		    pt_vec_push(&questions.list, question) < 0)
			return -ENOMEM;
	}
	if (!questions.list.items)
		return 0;
	pt_vec_sort(&questions.list, by_address);

	Dwarf *dwarf =
		dwarf_begin_elf(image->debug ? image->debug : image->elf, DWARF_C_READ, NULL);
	if (!dwarf)
		return 0;
	for (Dwarf_CU *at = NULL;
	     r >= 0 && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
		r = unit.addr ? note(&questions, &unit, DW_TAG_compile_unit) : 0;
		if (r > 0)
			r = walk(&questions, &unit, 0);
	}
	pt_for_each(question, &questions.list)
		if (question->covered)
			write_answer(&draft->parts[PT_INDEX_LINES], question);
	dwarf_end(dwarf);
	return r;
}
