/* A query's filters and groups, applied to a history's contexts and objects. Each is judged once.
 * Valid until the history takes another batch. */
#pragma once

#include "profile/choice.h"

/* The values of the `by` fields; the others are 0. An ID is one more than itself, so that 0 is null
 * throughout. The object is an object's ID, and the rest are texts. */
struct pt_group {
	struct pt_group_key {
		uint32_t values[PT_FIELD_MATCH];
	} key;
};

struct pt_object_choice {
	uint32_t same;	/* The object that stands for all with its identity, */
	uint32_t shown; /* and for all with its owner. */
	uint32_t twin;	/* The next with its identity that is trusted as much, or 0. */
	bool passes;
};

#define PT_GROUP_NONE UINT32_MAX

struct pt_selection {
	struct pt_history *history;
	const struct pt_query *query;
	const struct pt_track *track;
	uint32_t event;
	PT_TABLE(struct pt_group) groups;
	uint32_t *context_groups; /* By ID: a group's ID, PT_GROUP_NONE, or 0 if unjudged. */
	struct pt_object_choice *objects; /* By ID. */
	bool by_object;
	bool failed;	  /* Memory ran out, and something was left out for that. */
	bool met_unknown; /* A context had lost a field that the query needs. */
};

#define pt_group_at(selection, id) (&(selection)->groups.items[(id)-1])

/* Returns 0 or -ENOMEM. It must be cleared either way. */
int pt_selection_init(struct pt_selection *selection, struct pt_history *history,
		      const struct pt_query *query, uint32_t event);
void pt_selection_clear(struct pt_selection *selection);

uint32_t pt_selection_judge(struct pt_selection *selection, uint32_t context);

/* A context's group, or PT_GROUP_NONE if it is filtered out. */
static inline uint32_t pt_selection_group(struct pt_selection *selection, uint32_t context)
{
	return selection->context_groups[context] ?: pt_selection_judge(selection, context);
}

/* The group with a frame's object filled in, if the query groups by that. */
uint32_t pt_selection_regroup(struct pt_selection *selection, uint32_t group, pt_frame frame);

static inline const struct pt_object_choice *
pt_selection_object(const struct pt_selection *selection, pt_frame frame)
{
	return &selection->objects[pt_frame_object(frame)];
}

/* The frame, in an object of its build that knows the function there. One that stopped running
 * keeps only the names of its own frames, and its next run is another object. */
pt_frame pt_selection_nameable(const struct pt_selection *selection, pt_frame frame);

static inline struct pt_object *pt_selection_namer(const struct pt_selection *selection,
						   pt_frame frame)
{
	return pt_dictionary_object(&selection->history->dict,
				    pt_selection_nameable(selection, frame));
}

/* Whether a symbol's name contains one of the texts of `match`. */
bool pt_selection_matches(const struct pt_selection *selection, uint32_t symbol);

/* The text of a group's field, or NULL. Not for IDs. */
const char *pt_group_text(const struct pt_selection *selection, uint32_t group,
			  enum pt_field field);
int pt_group_compare(const struct pt_selection *selection, uint32_t a, uint32_t b);

/* Appends a build ID in hexadecimal, or returns false if the object has none. */
bool pt_object_print_build_id(const struct pt_object *object, struct pt_buf *out);
