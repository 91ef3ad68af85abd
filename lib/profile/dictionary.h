/* What the rows of a history refer to, each stored once and known by an ID. IDs count from 1, and
 * hold until the next sweep. Functions that return an ID return 0 without memory. */
#pragma once

#include "profile/span.h"

/* Who was sampled. IDs are PT_NO_PID and texts 0 where they are unknown or were shed. */
struct pt_context {
	struct pt_context_key {
		uint32_t event, pid, tid, comm, process, cgroup;
	} key;
	uint32_t unit, stable_unit, container, pod_uid;
};

struct pt_location {
	struct pt_location_key {
		pt_frame frame;
		uint32_t jit_name; /* A text. Taken early, as a JIT reuses its addresses. */
		uint32_t coarse;   /* The frame stands for its whole function. */
	} key;
	uint32_t function_location; /* Caches, or 0. */
	uint32_t symbol;
};

/* A stack is the node of its leaf, in a tree that grows from the roots. */
struct pt_node {
	struct pt_node_key {
		uint32_t parent, location;
	} key;
	uint32_t hint; /* For whoever walks the tree; it starts as anything. */
};

/* Spares a stack that comes again a lookup for each frame. The hash has a secret seed. */
struct pt_recent_stack {
	uint64_t hash;
	uint32_t leaf; /* The low half of that frame. */
	uint32_t node;
};

struct pt_known_object {
	struct pt_object *object; /* NULL if the ID is not in use here. */
	uint64_t arrival;
	bool marked;
};

struct pt_dictionary {
	struct pt_objects *registry;
	PT_VEC(struct pt_known_object) objects; /* Indexed by their IDs. */
	uint64_t arrivals;
	struct pt_pool texts;
	PT_TABLE(struct pt_context) contexts;
	PT_TABLE(struct pt_location) locations;
	PT_TABLE(struct pt_node) nodes;
	struct pt_recent_stack recent[1 << 15]; /* By hash. A sweep empties it. */
};

static inline const char *pt_dictionary_text(const struct pt_dictionary *dict, uint32_t id)
{
	return pt_pool_get(&dict->texts, id);
}

static inline struct pt_object *pt_dictionary_object(const struct pt_dictionary *dict,
						     pt_frame frame)
{
	return dict->objects.items[pt_frame_object(frame)].object;
}

#define pt_context_at(dict, id) (&(dict)->contexts.items[(id)-1])
#define pt_location_at(dict, id) (&(dict)->locations.items[(id)-1])
#define pt_node_at(dict, id) (&(dict)->nodes.items[(id)-1])

/* Both return 0 or -ENOMEM. A frame may be added only once its object is held. */
int pt_dictionary_init(struct pt_dictionary *dict, struct pt_objects *registry);
int pt_dictionary_hold(struct pt_dictionary *dict, uint32_t object_id);

uint32_t pt_dictionary_context(struct pt_dictionary *dict, const struct pt_context_key *key);
uint32_t pt_dictionary_location(struct pt_dictionary *dict, pt_frame frame);
/* The location that stands for the function around another. */
uint32_t pt_dictionary_coarsen(struct pt_dictionary *dict, uint32_t id);

static inline uint32_t pt_dictionary_node(struct pt_dictionary *dict, uint32_t parent,
					  uint32_t location)
{
	struct pt_node_key key = { parent, location };
	struct pt_node *node = location ? pt_table_put(&dict->nodes, &key) : NULL;

	return node ? node - dict->nodes.items + 1 : 0;
}

/* Adds a pool of stacks, each its frames from the leaf on. Fills `ret_nodes`, which is indexed by
 * their IDs. Returns 0 or -ENOMEM. */
int pt_dictionary_add_stacks(struct pt_dictionary *dict, const struct pt_pool *stacks,
			     uint32_t *ret_nodes);

size_t pt_dictionary_bytes(const struct pt_dictionary *dict);
void pt_dictionary_clear(struct pt_dictionary *dict);
