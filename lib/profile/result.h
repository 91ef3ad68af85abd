/* One view of a selection over a range: sorted rows of IDs, for a format to spell out. */
#pragma once

#include "profile/selection.h"

struct pt_row {
	struct pt_row_key {
		uint32_t group;
		/* functions: a symbol. stacks: a node of `paths`, or 0. calls: the caller. */
		uint32_t id;
		/* branches and blocks: the two ends. calls: `to` is the callee's symbol. */
		pt_frame from, to;
	} key;
	union {
		struct {
			uint64_t samples, weight, total_samples, total_weight;
		};
		struct {
			uint64_t count, cycles, mispredicted;
			uint64_t reached; /* Runs that got to this branch, */
		};
	};
	union {
		uint64_t taken;	      /* and those that ended with it. */
		uint64_t line_weight; /* Of `line`. */
	};
	uint32_t mark; /* Which stack last added to the total. */
	union {
		uint32_t type; /* See pt_branch_type. */
		uint32_t line; /* With inline: the symbol of the function's hottest line. */
	};
};

/* A node of the tree of named stacks. Symbol 0 stands for [truncated]. */
struct pt_path {
	struct pt_path_key {
		uint32_t parent, symbol;
	} key;
};

struct pt_result {
	struct pt_selection *selection;
	struct pt_range range;
	PT_TABLE(struct pt_row) rows; /* Sorting ends lookups. */
	PT_TABLE(struct pt_path) paths;

	struct pt_tally unfiltered;
	uint64_t samples, weight, truncated, count;
	uint64_t shed_samples; /* Those that history has left without callers or leaf. */
	struct {
		uint64_t samples, weight, count, evicted;
	} other;
	unsigned level;		   /* The highest level of shedding met. */
	bool lines_failed;	   /* The indexer could not give all lines. */
	uint32_t nameless;	   /* The ID of the most sampled object that has no names, or 0, */
	uint64_t nameless_samples; /* and how many it had. */
};

#define pt_path_at(result, id) (&(result)->paths.items[(id)-1])

/* Returns 0 or -ENOMEM. It must be cleared either way. The compiler formats get only totals. */
int pt_result_init(struct pt_result *result, struct pt_selection *selection, struct pt_range range);
void pt_result_clear(struct pt_result *result);

/* Fills `ret`, leaf first, and returns the depth. */
#define PT_PATH_MAX_DEPTH 4096
size_t pt_result_path(const struct pt_result *result, uint32_t path,
		      uint32_t ret_symbols[static PT_PATH_MAX_DEPTH]);

/* Calls `visit` for each sum of branches that passes the filters, with frames that name each build
 * by one object and with its group as `who`. Returns 0 or the first failure. */
typedef int pt_branch_visitor(void *context, const struct pt_branch_count *branch);
int pt_result_visit_branches(struct pt_result *result, pt_branch_visitor *visit, void *context);

/* The innermost line at a frame of a branch view's row, or 0. */
uint32_t pt_result_line(const struct pt_result *result, pt_frame frame);

/* The parts of pt_result_init. */
int pt_result_add_samples(struct pt_result *result);
int pt_result_add_branches(struct pt_result *result);
int pt_result_annotate_branches(struct pt_result *result);
int pt_result_expand(struct pt_result *result, const pt_id_set *locations);
