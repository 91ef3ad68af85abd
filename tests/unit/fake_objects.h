/* Stands in for the object registry, so that a test can supply unwind tables and count references.
 * Each path is one object. Each 4 GiB of the kernel is one, whose path is its address in hex. */
#pragma once

#include "base/pool.h"
#include "symbol/object.h"

#define FAKE_MAX_OBJECTS 4096

struct pt_objects {
	struct pt_pool paths;
	struct pt_object objects[FAKE_MAX_OBJECTS];
	const char *stalled; /* The path of an object that does not load, or NULL. */
	size_t loads;
};

extern long fake_references;

struct pt_objects *fake_objects_new(void);
struct pt_object *fake_object(struct pt_objects *objects, const char *path);
