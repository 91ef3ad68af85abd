/* The names of a dictionary's locations, looked up when somebody asks. All of it is a cache, which
 * a sweep empties. Functions that return an ID return 0 without memory. */
#pragma once

#include "profile/dictionary.h"

struct pt_symbol {
	struct pt_symbol_key {
		uint64_t owner; /* See pt_object_owner; 0 in a label. */
		uint32_t name, level;
		uint32_t file, line; /* 0 unless inlined frames were asked for. */
	} key;
	uint32_t object;   /* The ID of one with that owner. */
	uint32_t function; /* The same symbol with no file and line. */
	uint32_t label;	   /* The same with no owner: all that a stack shows. */
	uint32_t hint;	   /* As in a node. */
};

/* The symbols of one location, innermost first. */
struct pt_expansion {
	uint32_t key; /* The location. */
	uint32_t first, count;
};

struct pt_symbols {
	struct pt_pool names;
	PT_TABLE(struct pt_symbol) all;
	PT_TABLE(struct pt_expansion) expansions;
	PT_VEC(uint32_t) expanded;
};

#define pt_symbol_at(symbols, id) (&(symbols)->all.items[(id)-1])

static inline const char *pt_symbols_text(const struct pt_symbols *symbols, uint32_t id)
{
	return pt_pool_get(&symbols->names, id);
}

/* Equal for objects that are shown as one. The kernel and its modules are, and so are all JITs. */
uint64_t pt_object_owner(const struct pt_object *object);

/* Appends the name of the function around a frame. One without a symbol is named by its start.
 * Returns false, and appends nothing, if no function is known there. */
bool pt_function_name(struct pt_object *object, uint64_t offset, struct pt_buf *out);

uint32_t pt_symbols_look_up(struct pt_symbols *symbols, struct pt_dictionary *dict, uint32_t id);

static inline uint32_t pt_symbols_of(struct pt_symbols *symbols, struct pt_dictionary *dict,
				     uint32_t location)
{
	uint32_t known = pt_location_at(dict, location)->symbol;

	return known ? known : pt_symbols_look_up(symbols, dict, location);
}

/* Asks the indexer for the lines and inlined frames of those locations. Afterwards each has an
 * expansion, which is empty if there is no debug information. Returns 0 or -errno. */
int pt_symbols_expand(struct pt_symbols *symbols, struct pt_dictionary *dict,
		      const pt_id_set *locations);

size_t pt_symbols_bytes(const struct pt_symbols *symbols);
void pt_symbols_clear(struct pt_symbols *symbols);
