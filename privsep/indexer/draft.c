#include "privsep/indexer/draft.h"

#include <fcntl.h>
#include <libiberty/demangle.h>
#include <sys/mman.h>

#include "base/io.h"

/* libiberty gives up on names of over 1 KiB, to spare small stacks. Templates make longer ones. */
#define MAX_MANGLED_BYTES (8 * PT_KIB)

static void add_piece(const char *piece, size_t size, void *out)
{
	pt_buf_add(out, piece, size);
}

static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
			  const char *symbol, struct pt_buf *out)
{
	int options = strlen(symbol) <= MAX_MANGLED_BYTES ? DMGL_NO_RECURSE_LIMIT : DMGL_NO_OPTS;
	size_t before = out->size;

	if (demangler(symbol, options, add_piece, out))
		return true;
	pt_buf_truncate(out, before);
	return false;
}

void pt_demangle(const char *symbol, struct pt_buf *out)
{
	const char *version = strchr(symbol, '@');
	size_t length = version && version > symbol ? (size_t)(version - symbol) : strlen(symbol);
	bool demangled = false;

	if (pt_skip_prefix(symbol, "_Z") || pt_skip_prefix(symbol, "_R")) {
		PT_AUTO_FREE char *copy = version ? strndup(symbol, length) : NULL;
		const char *bare = copy ? copy : symbol;

		/* Rust first: its older scheme is also valid C++, with a hash for a last name. */
		demangled = try_demangler(rust_demangle_callback, bare, out) ||
			    try_demangler(cplus_demangle_v3_callback, bare, out);
	}
	if (!demangled)
		pt_buf_add(out, symbol, length);
}

int pt_draft_add(struct pt_draft *draft, uint64_t start, uint64_t size, bool open, const char *name,
		 enum pt_standing standing)
{
	if (!size || start >= UINT32_MAX)
		return 0;
	return pt_vec_push(&draft->candidates,
			   (struct pt_candidate){ start, pt_min(size, UINT32_MAX - start), name,
						  standing, open });
}

/* By radix: qsort would take longer than all the rest. */
static int sort_candidates(struct pt_draft *draft)
{
	struct pt_candidate *all = draft->candidates.items;
	size_t count = draft->candidates.count, sorted = 1;

	while (sorted < count && all[sorted - 1].start <= all[sorted].start)
		sorted++;
	if (sorted >= count)
		return 0;

	PT_AUTO_FREE struct pt_candidate *spare = calloc(count, sizeof(*spare));
	if (!spare)
		return -ENOMEM;
	for (int shift = 0; shift < 32; shift += 8) {
		struct pt_candidate *from = shift & 8 ? spare : all, *to = shift & 8 ? all : spare;
		size_t places[257] = { 0 };

		for (size_t i = 0; i < count; i++)
			places[(from[i].start >> shift & 255) + 1]++;
		for (size_t digit = 1; digit < 256; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[places[from[i].start >> shift & 255]++] = from[i];
	}
	return 0;
}

/* The alias that a programmer would call: write rather than __libc_write, free before cfree. */
static bool is_better(const struct pt_candidate *a, const struct pt_candidate *b)
{
	if (!a->name || !b->name || a->standing == PT_STANDING_STUB ||
	    b->standing == PT_STANDING_STUB)
		return a->standing > b->standing;

	int order = pt_compare(b->open, a->open)
			    ?: pt_compare(a->standing > PT_STANDING_LOCAL,
					  b->standing > PT_STANDING_LOCAL)
			    ?: pt_compare(strspn(b->name, "_"), strspn(a->name, "_"))
			    ?: pt_compare(a->standing, b->standing)
			    ?: pt_compare(strcspn(b->name, "@"), strcspn(a->name, "@"))
			    ?: strcmp(b->name, a->name);
	return order > 0;
}

/* Makes one function of the candidates that start where `**next` does, and steps past them. */
static struct pt_candidate take_group(const struct pt_candidate **next,
				      const struct pt_candidate *end)
{
	struct pt_candidate best = **next;
	uint32_t size = 0;

	for (; *next < end && (*next)->start == best.start; ++*next) {
		if ((*next)->name != best.name && is_better(*next, &best))
			best = **next;
		if (!(*next)->open)
			size = pt_max(size, (*next)->size);
	}
	if (size && (best.open || !best.name))
		best.size = size;
	return best;
}

static void add_word(struct pt_buf *part, uint32_t word)
{
	pt_buf_add(part, &word, sizeof(word));
}

static int write_function(struct pt_draft *draft, const struct pt_candidate *function)
{
	struct pt_buf *name = &draft->spellings[draft->n_functions % 2];
	struct pt_buf *last = &draft->spellings[!(draft->n_functions % 2)];
	struct pt_buf *names = &draft->parts[PT_INDEX_NAMES];
	size_t repeated = 0;

	pt_buf_truncate(name, 0);
	if (function->name)
		pt_demangle(function->name, name);
	if (function->standing == PT_STANDING_STUB)
		pt_buf_add_text(name, "@plt");
	if (name->size > PT_INDEX_MAX_NAME)
		pt_buf_truncate(name, PT_INDEX_MAX_NAME);

	size_t most = pt_min(pt_min(name->size, last->size), UINT8_MAX);
	if (draft->n_functions++ % PT_INDEX_NAMES_A_BLOCK == 0)
		add_word(&draft->parts[PT_INDEX_BLOCKS], names->size);
	else
		while (repeated < most && name->data[repeated] == last->data[repeated])
			repeated++;

	char *entry = pt_buf_extend(names, name->size - repeated + 2);
	if (!entry)
		return -ENOMEM;
	*entry = (char)repeated;
	memcpy(entry + 1, pt_buf_text(name) + repeated, name->size - repeated + 1);
	add_word(&draft->parts[PT_INDEX_STARTS], function->start);
	add_word(&draft->parts[PT_INDEX_SIZES], function->size);
	return name->error;
}

int pt_draft_settle(struct pt_draft *draft)
{
	int r = sort_candidates(draft);
	if (r < 0 || !draft->candidates.count)
		return r;

	const struct pt_candidate *next = draft->candidates.items;
	const struct pt_candidate *end = next + draft->candidates.count;
	struct pt_candidate current = take_group(&next, end);

	while (r >= 0 && next < end) {
		struct pt_candidate following = take_group(&next, end);
		uint32_t distance = following.start - current.start;

		/* A label or an unwind entry inside a function is a part of it. */
		if (distance < current.size && current.name && !current.open &&
		    (!following.name || following.open))
			continue;
		current.size = pt_min(current.size, distance);
		r = write_function(draft, &current);
		current = following;
	}
	draft->candidates.count = 0;
	return r < 0 ? r : write_function(draft, &current);
}

static uint64_t total_bytes(const struct pt_draft *draft)
{
	uint64_t bytes = sizeof(struct pt_index_header);

	for (int part = 0; part < PT_INDEX_PARTS; part++)
		bytes += pt_round_up(draft->parts[part].size, 8);
	return bytes;
}

int pt_draft_seal(struct pt_draft *draft, uint64_t max_bytes, struct pt_error *err)
{
	static const char padding[8];
	struct pt_index_header header;

	if (total_bytes(draft) > max_bytes) {
		pt_error_set(err, "its tables need %zu KiB; raise the memory setting",
			     (size_t)total_bytes(draft) / PT_KIB + 1);
		pt_buf_clear(&draft->parts[PT_INDEX_UNWIND]);
	}
	if (total_bytes(draft) > max_bytes)
		return -EFBIG;
	for (int part = 0; part < PT_INDEX_PARTS; part++) {
		if (draft->parts[part].error)
			return pt_fail_memory(err);
		header.sizes[part] = draft->parts[part].size;
	}

	PT_AUTO_FD fd = memfd_create("perftap-index", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int r = fd < 0 ? pt_errno() : pt_write_all(fd, &header, sizeof(header));

	for (const struct pt_buf *part = draft->parts; part < draft->parts + PT_INDEX_PARTS; part++)
		r = r ?: pt_write_all(fd, part->data, part->size)
			      ?: pt_write_all(fd, padding, -part->size % 8);
	if (r >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
		r = pt_errno();
	return r < 0 ? pt_fail(err, r, "cannot write its tables: %s", strerror(-r))
		     : PT_MOVE_FD(fd);
}

void pt_draft_clear(struct pt_draft *draft)
{
	pt_vec_clear(&draft->candidates);
	pt_arena_clear(&draft->names);
	pt_buf_clear(&draft->spellings[0]);
	pt_buf_clear(&draft->spellings[1]);
	for (int part = 0; part < PT_INDEX_PARTS; part++)
		pt_buf_clear(&draft->parts[part]);
}
