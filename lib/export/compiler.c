/* format=bolt, llvm-profgen and create-gcov: the edges and straight runs of one binary. */
#include <inttypes.h>

#include "export/formats.h"

#define OUTSIDE UINT64_MAX
#define PAGE_BYTES 4096
#define MAX_LISTED 8
#define PLT_ENTRY_BYTES 16
#define PROFGEN_OUTSIDE 1 /* The address by which llvm-profgen knows all other objects. */

enum kind {
	RUN,	     /* Begun by a branch inside its function. */
	ENTERED_RUN, /* Begun from outside it; only BOLT tells the two apart. */
	EDGE,
};

struct record {
	struct record_key {
		uint64_t kind, from, to; /* ELF virtual addresses, or OUTSIDE. */
	} key;
	uint64_t count, mispredicted;
};

struct job {
	struct pt_export *export;
	pt_id_set passing; /* Objects that were asked for, and have branches. */
	struct pt_object *object;
	PT_TABLE(struct record) records;
	uint64_t branches, evicted;
};

static void job_clear(struct job *job)
{
	pt_table_clear(&job->passing);
	pt_table_clear(&job->records);
}

static int note_objects(void *context, const struct pt_branch_count *branch)
{
	struct job *job = context;

	for (int end = 0; end < 2; end++) {
		pt_frame frame = end ? branch->key.to : branch->key.from;
		uint32_t id = pt_frame_object(frame);

		if (pt_selection_object(job->export->selection, frame)->passes &&
		    !pt_table_put(&job->passing, &id))
			return -ENOMEM;
	}
	return 0;
}

static void list_object(const struct pt_object *object, struct pt_buf *list)
{
	pt_buf_printf(list, "%s%s (", list->size ? ", " : "", object->path);
	if (!pt_object_print_build_id(object, list))
		pt_buf_add_text(list, "no build ID");
	pt_buf_add_char(list, ')');
}

struct popular {
	uint32_t key; /* An object's ID. */
	uint64_t count;
};

static int compare_popular(const void *a, const void *b)
{
	return pt_compare(((const struct popular *)b)->count, ((const struct popular *)a)->count);
}

/* Lists the files that do have branches, as the one that was meant is likely among them. */
static int refuse_unknown(const struct job *job)
{
	const struct pt_export *export = job->export;
	PT_TABLE(struct popular) files = { 0 };
	PT_SCOPED(pt_buf) list = { 0 };
	struct pt_branch_count row;

	pt_for_each_span(span, export->selection->track, export->result->range) {
		for (struct pt_unpacker rows = pt_unpack(&span->branches);
		     pt_unpack_branch(&rows, &row);) {
			uint32_t id = pt_selection_object(export->selection, row.key.from)->same;
			struct popular *file = NULL;

			if (pt_dictionary_object(&export->history->dict, row.key.from)->kind ==
			    PT_OBJECT_FILE)
				file = pt_table_put(&files, &id);
			if (file)
				file->count += row.count;
		}
	}
	pt_vec_sort(&files, compare_popular);
	for (size_t i = 0; i < pt_min(files.count, MAX_LISTED); i++)
		list_object(export->history->dict.objects.items[files.items[i].key].object, &list);
	pt_table_clear(&files);
	return pt_fail(export->err, -ENOENT,
		       "no branch of %s was sampled with these filters and in this range; if it is "
		       "another build than the one that ran, give that one. Sampled were: %s",
		       export->query->filters[PT_FIELD_OBJECT].items[0],
		       list.size ? list.data : "no files");
}

static int choose_object(struct job *job)
{
	const struct pt_export *export = job->export;
	const struct pt_known_object *known = export->history->dict.objects.items;
	PT_SCOPED(pt_buf) list = { 0 };

	if (pt_result_visit_branches(export->result, note_objects, job) < 0)
		return -ENOMEM;
	if (!job->passing.count)
		return refuse_unknown(job);
	job->object = known[job->passing.items[0].key].object;
	if (job->passing.count == 1)
		return 0;
	for (size_t i = 0; i < pt_min(job->passing.count, MAX_LISTED); i++)
		list_object(known[job->passing.items[i].key].object, &list);
	return pt_fail(export->err, -EINVAL,
		       "%zu builds match that object, and a profile is of one; ask by build ID: %s",
		       job->passing.count, pt_buf_text(&list));
}

static uint64_t address_of(const struct job *job, pt_frame frame)
{
	uint64_t address;

	if (pt_frame_object(frame) != job->object->id || pt_frame_offset(frame) == PT_NO_OFFSET ||
	    !pt_object_address(job->object, pt_frame_offset(frame), &address))
		return OUTSIDE;
	return address;
}

static bool in_one_function(const struct job *job, pt_frame a, pt_frame b)
{
	const struct pt_selection *selection = job->export->selection;
	uint64_t start_a, start_b;

	return pt_frame_object(a) == pt_frame_object(b) &&
	       pt_object_function_start(pt_selection_namer(selection, a), pt_frame_offset(a),
					&start_a) &&
	       pt_object_function_start(pt_selection_namer(selection, b), pt_frame_offset(b),
					&start_b) &&
	       start_a == start_b;
}

/* BOLT does not disassemble these, and would count every run through one as a mismatch. */
static bool is_plt_entry(const struct job *job, pt_frame start, const struct record_key *run)
{
	PT_SCOPED(pt_buf) name = { 0 };

	return run->to - run->from < PLT_ENTRY_BYTES &&
	       pt_object_function_name(pt_selection_namer(job->export->selection, start),
				       pt_frame_offset(start), &name) &&
	       strstr(pt_buf_text(&name), "@plt");
}

static int add_record(struct job *job, struct record_key key, const struct pt_branch_count *branch)
{
	struct record *record = pt_table_put(&job->records, &key);

	if (!record)
		return -ENOMEM;
	record->count += branch->count;
	record->mispredicted += branch->mispredicted;
	return 0;
}

static int add_branch(void *context, const struct pt_branch_count *branch)
{
	struct job *job = context;
	const struct pt_branch_key *key = &branch->key;
	bool for_bolt = job->export->query->format == PT_FORMAT_BOLT;
	struct record_key edge = { EDGE, address_of(job, key->from), address_of(job, key->to) };
	struct record_key run = { RUN, edge.to, key->next ? address_of(job, key->next) : OUTSIDE };

	if (key->type & PT_BRANCH_EVICTED)
		job->evicted += branch->count;
	if (edge.from == OUTSIDE && edge.to == OUTSIDE)
		return 0;
	job->branches += branch->count;
	/* A function's entry count includes the calls from other objects. */
	if (edge.from == OUTSIDE && job->export->query->format == PT_FORMAT_LLVM_PROFGEN)
		edge.from = PROFGEN_OUTSIDE;
	if ((for_bolt || (edge.from != OUTSIDE && edge.to != OUTSIDE)) &&
	    add_record(job, edge, branch) < 0)
		return -ENOMEM;
	if (run.from == OUTSIDE || run.to == OUTSIDE)
		return 0;
	if (for_bolt && is_plt_entry(job, key->to, &run))
		return 0;
	if (for_bolt && !in_one_function(job, key->from, key->to))
		run.kind = ENTERED_RUN;
	return add_record(job, run, branch);
}

static int compare_records(const void *first, const void *second)
{
	const struct record_key *a = first, *b = second;

	return pt_compare(a->kind, b->kind) ?: pt_compare(a->from, b->from) ?: pt_compare(a->to, b->to);
}

static void write_bolt(const struct job *job, struct pt_buf *out)
{
	pt_for_each(record, &job->records) {
		const struct record_key *key = &record->key;

		pt_buf_add_text(out, key->kind == EDGE ? "B " : key->kind == RUN ? "F " : "f ");
		pt_buf_add_hex(out, key->from == OUTSIDE ? 0 : key->from);
		pt_buf_add_char(out, ' ');
		pt_buf_add_hex(out, key->to == OUTSIDE ? 0 : key->to);
		pt_buf_add_char(out, ' ');
		pt_buf_add_decimal(out, record->count);
		if (key->kind == EDGE) {
			pt_buf_add_char(out, ' ');
			pt_buf_add_decimal(out, record->mispredicted);
		}
		pt_buf_add_char(out, '\n');
	}
}

static void write_section(const struct job *job, enum kind kind, uint64_t base, struct pt_buf *out)
{
	size_t count = 0;

	pt_for_each(record, &job->records)
		count += record->key.kind == kind;
	pt_buf_printf(out, "%zu\n", count);
	pt_for_each(record, &job->records) {
		if (record->key.kind != kind)
			continue;
		pt_buf_add_hex(out, record->key.from - base);
		pt_buf_add_text(out, kind == EDGE ? "->" : "-");
		pt_buf_add_hex(out, record->key.to - base);
		pt_buf_add_char(out, ':');
		pt_buf_add_decimal(out, record->count);
		pt_buf_add_char(out, '\n');
	}
}

/* After 0.19, create_gcov takes the numbers for file offsets. */
static void warn_of_layout(const struct job *job, const struct pt_object_extent *extent)
{
	uint64_t offset = extent->first_code_address - extent->first_load_address, address;

	if (!pt_object_address(job->object, offset, &address) ||
	    address != extent->first_code_address)
		pt_reply_warn(
			job->export->reply, "layout",
			"only create_gcov 0.19 reads this right, as the code lies elsewhere in "
			"the file than in memory; for a newer one, link with GNU ld");
}

int pt_export_for_compiler(struct pt_export *export)
{
	enum pt_format format = export->query->format;
	PT_SCOPED(job) job = { export };
	struct pt_object_extent extent;

	int rc = choose_object(&job);
	if (rc < 0)
		return rc;
	if (!job.object->loaded || !pt_object_extent(job.object, &extent))
		return pt_fail(export->err, -ENOENT,
			       "%s could not be read, so its addresses are unknown (%s); for a "
			       "recording, give the binary itself as the object",
			       job.object->path,
			       job.object->loaded && job.object->problem ? job.object->problem
									 : "it is no ELF file");
	if (pt_result_visit_branches(export->result, add_branch, &job) < 0)
		return -ENOMEM;
	pt_vec_sort(&job.records, compare_records);

	if (job.branches < extent.code_bytes)
		pt_reply_warn(export->reply, "thin",
			      "only %" PRIu64 " taken branches for %" PRIu64
			      " bytes of code; a good profile has at least one a byte, so sample "
			      "for longer",
			      job.branches, extent.code_bytes);
	if (job.evicted)
		pt_reply_warn(export->reply, "shed",
			      "history has dropped %" PRIu64 " rare branches to fit its memory",
			      job.evicted);
	if (format == PT_FORMAT_CREATE_GCOV)
		warn_of_layout(&job, &extent);

	export->reply->content_type = "text/plain; charset=utf-8";
	if (format == PT_FORMAT_BOLT) {
		write_bolt(&job, export->out);
		return 0;
	}

	uint64_t base = extent.first_load_address;
	if (format == PT_FORMAT_LLVM_PROFGEN)
		base = extent.first_code_address - extent.first_code_address % PAGE_BYTES;
	write_section(&job, RUN, base, export->out);
	if (format == PT_FORMAT_CREATE_GCOV)
		pt_buf_add_text(export->out, "0\n"); /* No lone addresses. */
	write_section(&job, EDGE, base, export->out);
	return 0;
}
