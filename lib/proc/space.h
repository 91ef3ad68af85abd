/* Address spaces. A space only gains mappings, each with its time; a mapping that would hide
 * another needs a new space. Copies share their memory, so that this and a fork cost little. */
#pragma once

#include "symbol/object.h"

/* What one MMAP record made. */
struct pt_mapping {
	struct pt_placement placement;
	uint64_t mapped_ns, image;
	uint64_t inode, path_hash; /* To know it again in a scan of /proc. */
	uint64_t announced;	   /* The unwinder's: its last call that had this loaded. */
	uint32_t refs;
};

/* The part of a mapping that no later one hides. */
struct pt_piece {
	uint64_t start, end;
	struct pt_mapping *mapping;
};

/* What all spaces share. */
struct pt_spaces {
	struct pt_objects *objects;
	uint64_t last_serial;
	size_t bytes;
};

struct pt_space {
	uint64_t serial; /* Never 0, never reused. A piece found under it stays as it is. */
	uint64_t image;	 /* Unique to one program run by one process. */
	struct pt_space_node *root;
};

/* A new image with the mappings of `origin`, which may be NULL. NULL without memory. */
struct pt_space *pt_space_new(struct pt_spaces *spaces, const struct pt_space *origin);
void pt_space_free(struct pt_spaces *spaces, struct pt_space *space); /* Accepts NULL. */

/* Adds an MMAP record's mapping in place of whatever it overlaps, so a space that has been looked
 * at takes only those that overlap nothing. Returns 0 or -ENOMEM. */
int pt_space_map(struct pt_spaces *spaces, struct pt_space *space, const struct pt_sideband *mmap);

bool pt_space_overlaps(const struct pt_space *space, const struct pt_mmap *mmap);

/* Whether all of its range already shows the same part of the same file. */
bool pt_space_holds(const struct pt_space *space, const struct pt_mmap *mmap);

/* The piece that holds an address, or NULL. Compare its mapping's time with the sample's. */
const struct pt_piece *pt_space_find(const struct pt_space *space, uint64_t address);
