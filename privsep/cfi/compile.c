#include "privsep/cfi/compile.h"

#include "base/table.h"
#include "privsep/cfi/go.h"
#include "privsep/cfi/target.h"

#define MAX_CODE_SEGMENTS 16
#define MAX_ENTRY_BYTES 64	/* Of a program's first function, where nothing bounds it. */
#define MAX_CLONE_TAIL_BYTES 16 /* See extend_over_clone. */

/* Some code of C libraries and the vdso is known by its bytes. Larger files are not paged in. */
#define MAX_LIBC_BYTES (4 * PT_MIB)

/* Where two spans start together, the earlier kind counts. */
enum span_kind {
	SPAN_ROOT,
	SPAN_SIGRETURN,
	SPAN_PLT,
	SPAN_GO_FUNCTION,
	SPAN_FUNCTION,
	SPAN_ENTRY,
};

/* A stretch of code, by file offset. It ends early where the next one starts. */
struct span {
	uint32_t start, end;
	uint32_t kind;
	uint32_t function; /* Its index in `functions` or `go_functions`. */
};

struct known_rule {
	struct pt_cfi_rule key;
};

struct compiler {
	const struct pt_cfi_target *target;
	Elf *elf;
	struct pt_bytes file;
	GElf_Phdr segments[MAX_CODE_SEGMENTS];
	size_t n_segments;
	bool is_go, may_be_libc;
	int error;

	PT_VEC(struct pt_cfi_entry) functions;
	PT_VEC(struct pt_go_function) go_functions;
	PT_VEC(struct span) spans;
	struct span span; /* The one being described. */

	PT_TABLE(struct known_rule) rules;
	PT_VEC(uint32_t) offsets;
	PT_VEC(uint16_t) row_rules;
};

static const struct pt_cfi_rule no_rule = { PT_CFI_NONE };

static void compiler_clear(struct compiler *compiler)
{
	pt_vec_clear(&compiler->functions);
	pt_vec_clear(&compiler->go_functions);
	pt_vec_clear(&compiler->spans);
	pt_table_clear(&compiler->rules);
	pt_vec_clear(&compiler->offsets);
	pt_vec_clear(&compiler->row_rules);
}

/*
 * Finding the code
 */

/* Keeps of each executable segment what is in the file, at offsets that a row can hold. */
static void find_segments(struct compiler *compiler)
{
	uint64_t limit = pt_min(compiler->file.size, UINT32_MAX);
	GElf_Phdr segment;

	for (int i = 0;
	     compiler->n_segments < MAX_CODE_SEGMENTS && gelf_getphdr(compiler->elf, i, &segment);
	     i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    segment.p_offset >= limit)
			continue;
		segment.p_filesz = pt_min(segment.p_filesz, limit - segment.p_offset);
		compiler->segments[compiler->n_segments++] = segment;
	}
}

static int add_span(struct compiler *compiler, enum span_kind kind, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < compiler->n_segments; i++) {
		const GElf_Phdr *segment = &compiler->segments[i];
		uint64_t at = address - segment->p_vaddr;

		if (at >= segment->p_filesz)
			continue;

		uint64_t start = segment->p_offset + at;
		struct span span = { start, start + pt_min(size, segment->p_filesz - at), kind,
				     kind == SPAN_GO_FUNCTION ? compiler->go_functions.count
							      : compiler->functions.count };
		return pt_vec_push(&compiler->spans, span);
	}
	return 0;
}

static int add_function(void *context, const struct pt_cfi_entry *entry)
{
	struct compiler *compiler = context;
	enum span_kind kind = entry->common.is_signal_frame ? SPAN_SIGRETURN : SPAN_FUNCTION;

	if (add_span(compiler, kind, entry->address, entry->size) < 0)
		return -ENOMEM;
	return pt_vec_push(&compiler->functions, *entry);
}

static int add_plts(struct compiler *compiler)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GElf_Shdr section;

	for (size_t i = 0; i < PT_COUNT(names); i++)
		if (pt_elf_section(compiler->elf, names[i], &section) &&
		    add_span(compiler, SPAN_PLT, section.sh_addr, section.sh_size) < 0)
			return -ENOMEM;
	return 0;
}

/* musl and AArch64's vdso have no entry for it. */
static int add_sigreturn(struct compiler *compiler)
{
	struct pt_bytes wanted = compiler->target->sigreturn;

	for (size_t i = 0; i < compiler->n_segments && compiler->may_be_libc; i++) {
		const GElf_Phdr *segment = &compiler->segments[i];
		const uint8_t *code = compiler->file.data + segment->p_offset;
		const uint8_t *found = memmem(code, segment->p_filesz, wanted.data, wanted.size);

		if (found) /* Like any return address, it is looked up a byte earlier. */
			return add_span(compiler, SPAN_SIGRETURN,
					segment->p_vaddr + (found - code) - 1, wanted.size + 1);
	}
	return 0;
}

static bool needs_libraries(Elf *elf)
{
	GElf_Phdr segment;
	GElf_Dyn entry;

	if (!pt_elf_segment(elf, PT_DYNAMIC, NULL, &segment))
		return false;

	Elf_Data *data = elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_DYN);
	for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == DT_NEEDED)
			return true;
	return false;
}

/* The dynamic linker and musl's programs start in code without rules. A library's entry point is
 * just the start of its code, and Go's a jump. */
static int add_entry(struct compiler *compiler, uint64_t address)
{
	GElf_Phdr segment;

	if (!address || compiler->is_go ||
	    (!pt_elf_segment(compiler->elf, PT_INTERP, NULL, &segment) &&
	     needs_libraries(compiler->elf)))
		return 0;
	return add_span(compiler, SPAN_ENTRY, address, MAX_ENTRY_BYTES);
}

static bool is_go_root(const char *name)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go" };

	for (size_t i = 0; name && i < PT_COUNT(roots); i++) {
		const char *rest = pt_skip_prefix(name, roots[i]);

		if (rest && (!*rest || pt_streq(rest, ".abi0")))
			return true;
	}
	return false;
}

/* Go's rules do not tell where goroutines and threads begin. */
static int add_go_roots(struct compiler *compiler)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section =
		compiler->is_go ? pt_elf_section(compiler->elf, ".symtab", &header) : NULL;
	if (!section)
		return 0;

	Elf_Data *symbols = elf_getdata(section, NULL);
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (is_go_root(elf_strptr(compiler->elf, header.sh_link, symbol.st_name)) &&
		    add_span(compiler, SPAN_ROOT, symbol.st_value, symbol.st_size) < 0)
			return -ENOMEM;
	return 0;
}

static int add_go_function(void *context, const struct pt_go_function *function)
{
	struct compiler *compiler = context;
	enum span_kind kind = is_go_root(function->name) ? SPAN_ROOT : SPAN_GO_FUNCTION;

	if (add_span(compiler, kind, function->address, function->size) < 0)
		return -ENOMEM;
	return pt_vec_push(&compiler->go_functions, *function);
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return pt_compare(a->start, b->start);
	return a->kind != b->kind ? pt_compare(a->kind, b->kind)
				  : pt_compare(a->function, b->function);
}

/*
 * Writing rows
 */

/* A row replaces one at the same offset, and is left out if it changes nothing. */
static void add_row(struct compiler *compiler, uint32_t offset, const struct pt_cfi_rule *rule)
{
	struct known_rule *known = compiler->rules.count <= UINT16_MAX
					   ? pt_table_put(&compiler->rules, rule)
					   : pt_table_get(&compiler->rules, rule);
	size_t count = compiler->offsets.count;

	if ((!known && compiler->rules.count <= UINT16_MAX) ||
	    pt_vec_reserve(&compiler->offsets, 1) < 0 ||
	    pt_vec_reserve(&compiler->row_rules, 1) < 0) {
		compiler->error = -ENOMEM;
		return;
	}

	uint16_t index = known ? known - compiler->rules.items : 0;
	count -= count && compiler->offsets.items[count - 1] == offset;
	if (!count || compiler->row_rules.items[count - 1] != index) {
		compiler->offsets.items[count] = offset;
		compiler->row_rules.items[count++] = index;
	}
	compiler->offsets.count = compiler->row_rules.count = count;
}

static void add_span_row(void *context, uint64_t offset, const struct pt_cfi_rule *rule)
{
	struct compiler *compiler = context;

	if (offset < compiler->span.end - compiler->span.start)
		add_row(compiler, compiler->span.start + offset, rule);
}

static void add_go_row(void *context, uint64_t offset, const struct pt_cfi_rule *rule)
{
	const struct compiler *compiler = context;
	struct pt_cfi_rule completed = *rule;

	if (rule->kind == PT_CFI_PLAIN && !compiler->target->complete_go_rule(&completed))
		completed = no_rule;
	add_span_row(context, offset, &completed);
}

static void add_go_frame(void *context, uint64_t offset, int32_t frame_bytes)
{
	const struct compiler *compiler = context;
	struct pt_cfi_rule rule = compiler->target->on_entry;

	if (compiler->go_functions.items[compiler->span.function].switches_stacks)
		rule = (struct pt_cfi_rule){ frame_bytes ? PT_CFI_NONE : PT_CFI_OPAQUE };
	else if (frame_bytes < 0 ||
		 __builtin_add_overflow(rule.cfa_offset, frame_bytes, &rule.cfa_offset))
		rule = no_rule;
	add_go_row(context, offset, &rule);
}

/* glibc ends its entry for clone just before the system call, since the rules are wrong for the
 * child. But it is the parent that spends time there. */
static uint32_t extend_over_clone(const struct compiler *compiler, uint32_t end)
{
	struct pt_bytes call = compiler->target->system_call;

	if (compiler->file.size - end < MAX_CLONE_TAIL_BYTES ||
	    memcmp(compiler->file.data + end, call.data, call.size) != 0)
		return end;
	return end + MAX_CLONE_TAIL_BYTES;
}

static void describe(struct compiler *compiler, struct span span, uint32_t limit)
{
	if (span.kind == SPAN_FUNCTION && compiler->may_be_libc)
		span.end = extend_over_clone(compiler, span.end);
	span.end = pt_min(span.end, limit);
	compiler->span = span;

	if (span.kind == SPAN_FUNCTION) {
		const struct pt_cfi_entry *entry = &compiler->functions.items[span.function];
		bool from_go = compiler->is_go && entry->common.from_debug_frame;

		pt_cfi_run(entry, &compiler->target->registers, from_go ? add_go_row : add_span_row,
			   compiler);
	} else if (span.kind == SPAN_GO_FUNCTION) {
		pt_go_frames(&compiler->go_functions.items[span.function], add_go_frame, compiler);
	} else if (span.kind == SPAN_PLT) {
		struct pt_bytes code = { compiler->file.data + span.start, span.end - span.start };

		compiler->target->describe_plt(code, add_span_row, compiler);
	} else {
		struct pt_cfi_rule rule = { span.kind == SPAN_SIGRETURN ? PT_CFI_SIGNAL
									: PT_CFI_ROOT };

		add_span_row(compiler, 0, &rule);
	}
	add_row(compiler, span.end, &no_rule);
}

/* Of spans that start together only the first counts, and an entry point only in a gap. */
static void drop_covered_spans(struct compiler *compiler)
{
	struct span *spans = compiler->spans.items;
	size_t kept = 0;

	pt_for_each(span, &compiler->spans) {
		const struct span *last = kept ? &spans[kept - 1] : NULL;

		if (!last || (span->start != last->start &&
			      (span->kind != SPAN_ENTRY || span->start >= last->end)))
			spans[kept++] = *span;
	}
	compiler->spans.count = kept;
}

static int write_table(const struct compiler *compiler, struct pt_buf *out)
{
	const struct pt_cfi_header header = {
		.arch = compiler->target->arch,
		.flags = compiler->is_go ? PT_CFI_NULL_FRAME_IS_ROOT : 0,
		.n_rules = compiler->rules.count,
		.n_rows = compiler->offsets.count,
	};
	const uint64_t padding = 0;

	pt_buf_add(out, &header, sizeof(header));
	pt_buf_add(out, compiler->rules.items, header.n_rules * sizeof(struct pt_cfi_rule));
	pt_buf_add(out, compiler->offsets.items, header.n_rows * sizeof(uint32_t));
	pt_buf_add(out, compiler->row_rules.items, header.n_rows * sizeof(uint16_t));
	pt_buf_add(out, &padding, -out->size % sizeof(padding));
	return out->error;
}

static const struct pt_cfi_target *find_target(const GElf_Ehdr *header)
{
	static const struct pt_cfi_target *const targets[] = { &pt_cfi_target_x86_64,
							       &pt_cfi_target_aarch64 };

	for (size_t i = 0; i < PT_COUNT(targets); i++)
		if (header->e_machine == targets[i]->elf_machine &&
		    header->e_ident[EI_CLASS] == ELFCLASS64)
			return targets[i];
	return NULL;
}

int pt_cfi_compile(Elf *elf, Elf *debug, struct pt_buf *out)
{
	PT_SCOPED(compiler) compiler = { .elf = elf };
	GElf_Ehdr header;

	compiler.target = gelf_getehdr(elf, &header) ? find_target(&header) : NULL;
	compiler.file.data = (const uint8_t *)elf_rawfile(elf, &compiler.file.size);
	if (!compiler.target || !compiler.file.data)
		return 0;

	compiler.is_go = pt_elf_section(elf, ".go.buildinfo", NULL);
	compiler.may_be_libc = compiler.file.size <= MAX_LIBC_BYTES;
	find_segments(&compiler);
	if (pt_cfi_entries(elf, debug, add_function, &compiler) < 0 || add_plts(&compiler) < 0 ||
	    add_sigreturn(&compiler) < 0 || add_go_roots(&compiler) < 0 ||
	    pt_go_functions(elf, add_go_function, &compiler) < 0 ||
	    add_entry(&compiler, header.e_entry) < 0)
		return -ENOMEM;

	pt_vec_sort(&compiler.spans, compare_spans);
	drop_covered_spans(&compiler);
	add_row(&compiler, 0, &no_rule); /* So that rule 0 is none. */
	for (size_t i = 0, count = compiler.spans.count; i < count; i++)
		describe(&compiler, compiler.spans.items[i],
			 i + 1 < count ? compiler.spans.items[i + 1].start : UINT32_MAX);
	return compiler.error ? compiler.error : write_table(&compiler, out);
}
