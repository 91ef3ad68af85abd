/* An index in the making: see symbol/index.h. All zeroes is an empty one. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "symbol/index.h"

/* Of several names at one place, the highest stands. */
enum pt_standing {
	PT_STANDING_NAMELESS, /* An unwind entry. */
	PT_STANDING_LOCAL,
	PT_STANDING_WEAK,
	PT_STANDING_GLOBAL,
	PT_STANDING_STUB,
};

struct pt_candidate {
	uint32_t start, size;
	const char *name; /* Mangled, and in place until the draft is finished. */
	uint8_t standing;
	bool open; /* It has no size of its own: `size` is the most that it can have. */
};

struct pt_draft {
	PT_VEC(struct pt_candidate) candidates; /* In any order; they may repeat and overlap. */
	struct pt_arena names;			/* For those that have no other home. */
	struct pt_buf parts[PT_INDEX_PARTS];
	size_t n_functions;
	struct pt_buf spellings[2]; /* A function's name and the last one's, by turns. */
};

/* Leaves out what lies beyond 4 GiB. Returns 0 or -ENOMEM. */
int pt_draft_add(struct pt_draft *draft, uint64_t start, uint64_t size, bool open, const char *name,
		 enum pt_standing standing);

/* Turns the candidates into functions, while their names are still there. Any that are added later
 * must lie after these. */
int pt_draft_settle(struct pt_draft *draft);

/* Returns a sealed memfd, or -errno. If it does not all fit, the unwind table goes first, and `err`
 * says so even on success. */
int pt_draft_seal(struct pt_draft *draft, uint64_t max_bytes, struct pt_error *err);

void pt_draft_clear(struct pt_draft *draft);

/* Appends a symbol as people write it: demangled, without parameters and without a version. */
void pt_demangle(const char *symbol, struct pt_buf *out);
