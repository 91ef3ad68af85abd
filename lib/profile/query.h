/* A question about a history, built from the keys of a URL or a command line. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"
#include "profile/instant.h"

enum pt_view {
	PT_VIEW_FUNCTIONS,
	PT_VIEW_STACKS,
	PT_VIEW_TOTALS,
	PT_VIEW_BRANCHES,
	PT_VIEW_BLOCKS,
	PT_VIEW_CALLS,
};

enum pt_format {
	PT_FORMAT_JSON,
	PT_FORMAT_ROWS,
	PT_FORMAT_FOLDED,
	PT_FORMAT_PPROF,
	PT_FORMAT_BOLT,
	PT_FORMAT_LLVM_PROFGEN,
	PT_FORMAT_CREATE_GCOV,
	PT_FORMAT_TREE,
};

enum pt_sort {
	PT_SORT_WEIGHT,
	PT_SORT_COUNT,
	PT_SORT_MISPREDICTED,
	PT_SORT_CYCLES,
	PT_SORT_TOTAL,
};

/* What can be filtered on and, but for the last, grouped by. */
enum pt_field {
	PT_FIELD_PID,
	PT_FIELD_TID,
	PT_FIELD_COMM,
	PT_FIELD_PROCESS,
	PT_FIELD_CGROUP,
	PT_FIELD_UNIT,
	PT_FIELD_CONTAINER,
	PT_FIELD_POD_UID,
	PT_FIELD_OBJECT,
	PT_FIELD_MATCH,
	PT_FIELDS,
};

/* Decides which keys are valid. */
enum pt_route {
	PT_ROUTE_PROFILE,
	PT_ROUTE_STREAM,
	PT_ROUTE_TIMELINE,
	PT_ROUTE_SCRAPE, /* The next `seconds` as pprof. */
};

struct pt_query {
	enum pt_route route;
	const char *event; /* NULL: the default. */
	enum pt_view view;
	enum pt_format format;
	enum pt_sort sort;
	size_t limit; /* 0: all rows. */
	bool expand_inline;
	bool fold_weight;
	struct pt_instant from, to; /* `last` sets `from`. */
	bool has_after;
	uint64_t after;
	uint64_t interval_ms, step_ms, seconds; /* 0: the default. */
	PT_VEC(const char *) filters[PT_FIELDS];
	enum pt_field by[PT_FIELDS];
	size_t n_by;

	uint32_t given; /* A bit for each key that was set. */
	struct pt_arena texts;
};

/* The words for each enum. Each list ends with NULL. */
extern const char *const pt_view_names[], *const pt_format_names[], *const pt_field_names[];

static inline bool pt_view_is_of_branches(enum pt_view view)
{
	return view >= PT_VIEW_BRANCHES;
}

static inline bool pt_format_is_for_compilers(enum pt_format format)
{
	return format >= PT_FORMAT_BOLT && format <= PT_FORMAT_CREATE_GCOV;
}

/* Every key, for building options and help. It ends with a NULL name. */
extern const struct pt_query_key {
	const char *name;
	const char *value; /* A placeholder, such as "DURATION". */
	const char *help;
	unsigned routes; /* 1 << enum pt_route */
} pt_query_keys[];

/* Start from `{ .route = ... }`, set each key, then finish, which fills in defaults and checks that
 * the keys agree. A mistake is -EINVAL, with a sentence that lists what is valid. */
int pt_query_set(struct pt_query *query, const char *name, const char *value, struct pt_error *err);
int pt_query_finish(struct pt_query *query, struct pt_error *err);
void pt_query_clear(struct pt_query *query);

bool pt_query_has_filters(const struct pt_query *query);
bool pt_query_groups_by(const struct pt_query *query, enum pt_field field);

/* Appends bytes that are equal for queries whose streams have equal lines. */
void pt_query_fingerprint(const struct pt_query *query, struct pt_buf *out);
