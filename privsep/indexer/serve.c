#include "privsep/indexer/serve.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "privsep/cfi/compile.h"
#include "privsep/indexer/image.h"
#include "privsep/indexer/kallsyms.h"
#include "symbol/indexer.h"

struct session {
	int socket;
	struct pt_indexer_request request;
	int file, offsets, debug;
	struct pt_image image;
	struct pt_draft draft;
};

static void session_clear(struct session *session)
{
	pt_draft_clear(&session->draft);
	pt_image_clear(&session->image);
	pt_close(&session->file);
	pt_close(&session->offsets);
	pt_close(&session->debug);
}

static int reply(int socket, enum pt_indexer_outcome outcome, const char *text, int fd)
{
	struct pt_indexer_reply message = { .outcome = outcome };

	memcpy(message.text, text, strnlen(text, sizeof(message.text) - 1));
	return pt_message_send(socket, &message, sizeof(message), &fd, fd >= 0);
}

int pt_indexer_refuse(int socket, const struct pt_error *why)
{
	return reply(socket, PT_INDEXER_FAILED, why->message, -1);
}

/* Asks for the debug file, if the binary lacks that section. */
static void want_section(struct session *session, const char *name)
{
	struct pt_image *image = &session->image;
	PT_AUTO_FD parcel = -1;
	GElf_Word checksum;
	char byte;

	if (pt_elf_section(image->elf, name, NULL))
		return;

	const char *link = dwelf_elf_gnu_debuglink(image->elf, &checksum);
	if ((!link && !image->outline.build_id.size) ||
	    reply(session->socket, PT_INDEXER_WANTS_DEBUG_FILE, link ? link : "", -1) < 0 ||
	    pt_message_receive(session->socket, &byte, 1, &parcel, 1) < 0 || parcel < 0)
		return;
	session->debug = pt_parcel_unwrap(parcel);
	if (session->debug >= 0)
		pt_image_add_debug(image, session->debug);
}

static int index_functions(struct session *session)
{
	struct pt_image *image = &session->image;

	want_section(session, ".symtab");
	int r = pt_image_functions(image, &session->draft);
	if (r < 0 || session->request.task != PT_INDEXER_FUNCTIONS_AND_UNWIND)
		return r;

	/* Names are worth having without it. */
	struct pt_buf *unwind = &session->draft.parts[PT_INDEX_UNWIND];
	if (pt_cfi_compile(image->elf, image->debug, unwind) < 0)
		pt_buf_clear(unwind);
	return 0;
}

static int index_lines(struct session *session)
{
	PT_SCOPED(pt_buf) offsets = { 0 };

	want_section(session, ".debug_info");
	lseek(session->offsets, 0, SEEK_SET);
	return pt_read_all(session->offsets, &offsets)
		       ?: pt_image_lines(&session->image, (const void *)offsets.data,
					 offsets.size / sizeof(uint64_t), &session->draft);
}

static int index_elf(struct session *session, struct pt_error *err)
{
	int r = pt_image_open(&session->image, session->file, err);
	if (r < 0)
		return r;

	if (session->request.task == PT_INDEXER_LINES)
		r = index_lines(session);
	else if (session->request.task == PT_INDEXER_VMLINUX)
		r = pt_image_kernel_functions(&session->image, session->request.anchor,
					      &session->draft);
	else
		r = index_functions(session);

	if (r == -ENOENT)
		return pt_fail(err, r, "its vmlinux has no symbols");
	return r < 0 ? pt_fail(err, r, "cannot index its file: %s", strerror(-r)) : 0;
}

/* Returns the index's descriptor. */
static int make_index(struct session *session, int parcel, struct pt_error *err)
{
	uint32_t task = session->request.task;

	session->file = pt_parcel_unwrap(parcel);
	if (session->file < 0)
		return pt_fail(err, session->file, "its file did not reach the indexer");

	int r = task == PT_INDEXER_KALLSYMS || task == PT_INDEXER_KALLSYMS_EXTRAS
			? pt_kallsyms_index(session->file, session->request.anchor,
					    task == PT_INDEXER_KALLSYMS_EXTRAS, &session->draft,
					    err)
			: index_elf(session, err);
	return r < 0 ? r : pt_draft_seal(&session->draft, session->request.max_bytes, err);
}

int pt_indexer_serve(int socket)
{
	PT_SCOPED(session) session = { .socket = socket, .file = -1, .debug = -1 };
	struct pt_error err = { "" };
	int fds[2];

	ssize_t got = pt_message_receive(socket, &session.request, sizeof(session.request), fds, 2);
	PT_AUTO_FD parcel = fds[0];

	session.offsets = fds[1];
	if (got != sizeof(session.request))
		return got < 0 ? (int)got : -EBADMSG;

	PT_AUTO_FD index = make_index(&session, parcel, &err);
	return index < 0 ? pt_indexer_refuse(socket, &err)
			 : reply(socket, PT_INDEXER_DONE, err.message, index);
}
