/* Source lines and inlined functions. Debug information is huge, so it is read only on demand. */
#include <sys/mman.h>

#include "base/io.h"
#include "symbol/registry.h"

#define MAX_ANSWER_BYTES (64 * PT_MIB)
#define MAX_DEPTH 64

static const char *take_text(struct pt_bytes *rest)
{
	const uint8_t *text = rest->data, *end = memchr(text, '\0', rest->size);

	if (!end)
		return NULL;
	*rest = (struct pt_bytes){ end + 1, rest->size - (end + 1 - text) };
	return (const char *)text;
}

/* Takes the lines that answer one question, and returns how many. */
static size_t take_answer(struct pt_bytes *rest, uint32_t *ret_question,
			  struct pt_source_line lines[MAX_DEPTH])
{
	struct pt_index_line head;
	size_t count = 0;

	while (rest->size >= sizeof(head)) {
		memcpy(&head, rest->data, sizeof(head));
		if (count && head.question != *ret_question)
			break;
		*rest = (struct pt_bytes){ rest->data + sizeof(head), rest->size - sizeof(head) };

		const char *function = take_text(rest), *file = take_text(rest);
		if (!function || !file)
			return 0;
		*ret_question = head.question;
		count = pt_min(count + 1, MAX_DEPTH); /* The last is kept, whatever else is not. */
		lines[count - 1] = (struct pt_source_line){ *function ? function : "[inlined]",
							    *file ? file : NULL, head.line };
	}
	return count;
}

static int ask(struct pt_entry *entry, const uint64_t *offsets, size_t count, struct pt_index *ret)
{
	PT_SCOPED(pt_binary) binary;

	int r = pt_binary_open(entry, &binary);
	if (r < 0)
		return r;
	if (!pt_build_id_equal(&binary.file.facts.outline.build_id, &entry->object.build_id) ||
	    (!entry->object.build_id.size &&
	     binary.file.facts.written_wall_ns != entry->written_wall_ns))
		return -ESTALE;

	PT_AUTO_FD questions = memfd_create("perftap-offsets", MFD_CLOEXEC);
	r = questions < 0 ? pt_errno() : pt_write_all(questions, offsets, count * sizeof(*offsets));
	if (r < 0)
		return r;

	struct pt_indexer_call call = pt_binary_call(&binary, PT_INDEXER_LINES);
	call.offsets_fd = questions;
	call.request.max_bytes = MAX_ANSWER_BYTES;
	return pt_objects_index(entry->objects, &call, ret, NULL);
}

int pt_object_lines(struct pt_object *object, const uint64_t *offsets, size_t count,
		    pt_lines_visitor *visit, void *context)
{
	struct pt_entry *entry = pt_entry_of(object);
	struct pt_source_line lines[MAX_DEPTH];
	PT_SCOPED(pt_index) index = { 0 };
	PT_SCOPED(pt_buf) symbol = { 0 };
	uint32_t question = 0;

	if (!count || !object->loaded || object->kind != PT_OBJECT_FILE || object->problem)
		return 0;

	int r = ask(entry, offsets, count, &index);
	struct pt_bytes rest = index.parts[PT_INDEX_LINES];

	for (size_t depth; r >= 0 && (depth = take_answer(&rest, &question, lines));) {
		if (question >= count)
			return -EBADMSG;
		/* The outermost function keeps the name that it has in other views. */
		pt_buf_truncate(&symbol, 0);
		if (pt_object_function_name(object, offsets[question], &symbol))
			lines[depth - 1].function = pt_buf_text(&symbol);
		r = symbol.error ? symbol.error : visit(context, question, lines, depth);
	}
	return r;
}
