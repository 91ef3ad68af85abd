/* Lines are "ADDRESS TYPE name", and "\t[module]" outside the kernel proper. The kernel's own come
 * first and in order. There are no sizes: a function reaches to the next symbol. */
#include "privsep/indexer/kallsyms.h"

#include <stdio.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * PT_KIB)
#define PAGE_BYTES 4096
#define MAX_GAP (1 * PT_MIB) /* A module's parts lie apart, with other things between them. */

struct symbol {
	uint64_t address;
	const char *name, *module;
	char type;
};

struct listing {
	struct pt_draft *draft;
	const char *anchor;
	bool extras_only;
	struct pt_index_region core;
	uint64_t position; /* Of the last symbol of the kernel proper. */
	PT_VEC(struct symbol) extras;
};

static void listing_clear(struct listing *listing)
{
	pt_vec_clear(&listing->extras);
}

/* By hand, as strtoull would take most of the time. */
static char *take_hex(char *at, uint64_t *ret)
{
	uint64_t value = 0;

	for (; *at > ' '; at++)
		value = value << 4 | ((*at & 15) + 9 * (*at >> 6));
	*ret = value;
	return at;
}

/* Returns false for a line that is no symbol. */
static bool take_symbol(char **rest, struct symbol *ret)
{
	char *at = take_hex(*rest, &ret->address), *end = strchrnul(at, '\n');

	*rest = end + (*end != '\0');
	*end = '\0';
	if (end - at < 4 || at[0] != ' ' || at[2] != ' ')
		return false;
	ret->type = at[1];
	ret->name = at + 3;
	ret->module = NULL;

	char *tab = end[-1] == ']' ? strstr(at + 3, "\t[") : NULL;
	if (tab) {
		*tab = end[-1] = '\0';
		ret->module = tab + 2;
	}
	return true;
}

static bool is_text(const struct symbol *symbol)
{
	char type = (char)(symbol->type | ' ');
	return type == 't' || type == 'w';
}

/* Padding before a function, marks of a section's end, and Arm's marks of kinds of code. */
static bool is_function(const struct symbol *symbol)
{
	const char *name = symbol->name;

	return is_text(symbol) && *name != '$' &&
	       (*name != '_' || !(pt_skip_prefix(name, "__pfx_") || pt_streq(name, "_etext") ||
				  pt_streq(name, "_einittext")));
}

static int add_function(struct pt_draft *draft, const struct pt_index_region *region,
			const struct symbol *symbol, uint64_t most)
{
	return pt_draft_add(draft, region->position + (symbol->address - region->address), most,
			    true, symbol->name,
			    symbol->type == 't' ? PT_STANDING_LOCAL : PT_STANDING_GLOBAL);
}

/* Ends the functions that were added last at `position`, if they start before it. */
static void end_functions(struct pt_draft *draft, uint64_t position)
{
	struct pt_candidate *all = draft->candidates.items;

	for (size_t i = draft->candidates.count; i-- > 0;) {
		if (all[i].start >= position)
			continue;
		if (all[i].size <= position - all[i].start)
			break;
		all[i].size = position - all[i].start;
	}
}

static int add_to_core(struct listing *listing, const struct symbol *symbol)
{
	struct pt_index_region *core = &listing->core;
	uint64_t position = symbol->address - core->address;

	if (position >= INT32_MAX || position < listing->position || symbol->name[0] == '$')
		return 0;
	listing->position = position;

	bool function = is_function(symbol);

	if (is_text(symbol))
		core->size = pt_max(core->size, position + function);
	end_functions(listing->draft, position);
	return function ? add_function(listing->draft, core, symbol, INT32_MAX - position) : 0;
}

static int by_address(const void *a, const void *b)
{
	return pt_compare(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

/* Each BPF program and trampoline is on its own, under a module that does not exist. */
static bool is_alone(const struct symbol *symbol)
{
	return pt_streq(symbol->module, "bpf") || pt_skip_prefix(symbol->module, "__builtin__");
}

static bool continues(const struct symbol *last, const struct symbol *symbol)
{
	return is_text(symbol) && !is_alone(symbol) && pt_streq(symbol->module, last->module) &&
	       symbol->address - last->address < MAX_GAP;
}

/* The last function of a region is taken to be a page long at most. */
static int add_extras(struct listing *listing)
{
	struct pt_draft *draft = listing->draft;
	uint64_t position = pt_max(listing->core.size, listing->position);

	pt_vec_sort(&listing->extras, by_address);

	const struct symbol *all = listing->extras.items;
	size_t count = listing->extras.count;
	int r = 0;

	for (size_t first = 0, next = 1; r >= 0 && first < count; first = next++) {
		if (!is_text(&all[first]))
			continue;
		while (next < count && continues(&all[next - 1], &all[next]))
			next++;

		uint64_t last = all[next - 1].address;
		uint64_t end = last + pt_min(PAGE_BYTES,
					     next < count ? all[next].address - last : PAGE_BYTES);
		struct pt_index_region region = { all[first].address, end - all[first].address,
						  position };

		position += end - region.address;
		if (position >= UINT32_MAX)
			break;
		snprintf(region.name, sizeof(region.name), "%s",
			 is_alone(&all[first]) ? all[first].name : all[first].module);
		pt_buf_add(&draft->parts[PT_INDEX_REGIONS], &region, sizeof(region));
		for (size_t i = first; r >= 0 && i < next; i++)
			if (is_function(&all[i]))
				r = add_function(draft, &region, &all[i], end - all[i].address);
	}
	return r;
}

static bool is_anchor(const char *name, const char *anchor)
{
	return *anchor ? pt_streq(name, anchor)
		       : pt_streq(name, "_text") || pt_streq(name, "_stext");
}

static bool save(struct pt_draft *draft, const char **text)
{
	*text = pt_arena_copy(&draft->names, *text, strlen(*text));
	return *text;
}

static int add_symbol(struct listing *listing, struct symbol *symbol)
{
	if (!listing->core.address && is_anchor(symbol->name, listing->anchor))
		listing->core.address = symbol->address;
	if (!symbol->module)
		return listing->core.address && !listing->extras_only ? add_to_core(listing, symbol)
								      : 0;
	if (!save(listing->draft, &symbol->name) || !save(listing->draft, &symbol->module))
		return -ENOMEM;
	return pt_vec_push(&listing->extras, *symbol);
}

/* Settles the functions whose end is known, so that their text can go. */
static int add_lines(struct listing *listing, char *text)
{
	struct pt_draft *draft = listing->draft;
	struct symbol symbol;

	while (*text)
		if (take_symbol(&text, &symbol) && add_symbol(listing, &symbol) < 0)
			return -ENOMEM;

	struct pt_candidate *all = draft->candidates.items;
	size_t count = draft->candidates.count, ended = count;

	for (; ended && all[ended - 1].start == listing->position; ended--)
		if (!save(draft, &all[ended - 1].name))
			return -ENOMEM;
	draft->candidates.count = ended;

	int r = pt_draft_settle(draft);
	while (ended < count)
		all[draft->candidates.count++] = all[ended++];
	return r;
}

/* A chunk at a time: to fault in memory for all of it would cost more than to parse it. */
static int read_lines(struct listing *listing, int fd)
{
	char text[CHUNK_BYTES + 1];

	for (size_t size = 0;;) {
		ssize_t got = read(fd, text + size, CHUNK_BYTES - size);
		if (got < 0)
			return pt_errno();
		size += got;

		char *end = got ? memrchr(text, '\n', size) : text + size;
		if (!end)
			continue;
		*end = '\0';

		int r = add_lines(listing, text);
		if (r < 0 || !got)
			return r;
		size -= end + 1 - text;
		memmove(text, end + 1, size);
	}
}

int pt_kallsyms_index(int fd, const char *anchor, bool extras_only, struct pt_draft *draft,
		      struct pt_error *err)
{
	PT_SCOPED(listing) listing = { draft, anchor, extras_only };

	int r = read_lines(&listing, fd);
	if (r < 0)
		return pt_fail(err, r, "cannot read kallsyms: %s", strerror(-r));
	if (!listing.core.address)
		return pt_fail(err, -EPERM,
			       "kallsyms hides its addresses; it takes CAP_SYSLOG, and "
			       "kernel.kptr_restrict below 2");
	end_functions(draft, listing.core.size);
	if (!extras_only)
		pt_buf_add(&draft->parts[PT_INDEX_REGIONS], &listing.core, sizeof(listing.core));
	return add_extras(&listing) < 0 || pt_draft_settle(draft) < 0 ? pt_fail_memory(err) : 0;
}
