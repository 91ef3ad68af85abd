#include "tests/unit/fake_objects.h"

#include <inttypes.h>
#include <stdio.h>

long fake_references;

struct pt_objects *fake_objects_new(void)
{
	struct pt_objects *objects = calloc(1, sizeof(*objects));
	if (!objects)
		abort();

	fake_object(objects, "[unknown]");
	fake_object(objects, "[kernel]");
	return objects;
}

void pt_objects_free(struct pt_objects *objects)
{
	if (objects)
		pt_pool_clear(&objects->paths);
	free(objects);
}

struct pt_object *fake_object(struct pt_objects *objects, const char *path)
{
	uint32_t id;

	if (pt_pool_add_text(&objects->paths, path, &id) < 0 || id >= FAKE_MAX_OBJECTS)
		abort();

	struct pt_object *object = &objects->objects[id];
	object->id = id;
	object->kind = pt_streq(path, "//anon") ? PT_OBJECT_ANON : PT_OBJECT_FILE;
	object->path = pt_pool_get(&objects->paths, id);
	return object;
}

struct pt_object *pt_objects_at(const struct pt_objects *objects, uint32_t id)
{
	return (struct pt_object *)&objects->objects[id];
}

int pt_objects_place(struct pt_objects *objects, const struct pt_sideband *mmap, uint64_t image,
		     struct pt_placement *ret)
{
	*ret = (struct pt_placement){ .object = fake_object(objects, mmap->mmap.path),
				      .start = mmap->mmap.start,
				      .end = mmap->mmap.start + mmap->mmap.length,
				      .offset = mmap->mmap.offset };
	fake_references++;
	return 0;
}

void pt_placement_clear(struct pt_placement *placement)
{
	fake_references -= PT_MOVE(placement->object) != NULL;
}

int pt_objects_load(struct pt_objects *objects, struct pt_placement *placement,
		    const struct pt_witness *witness)
{
	objects->loads++;
	if (objects->stalled && pt_streq(objects->stalled, placement->object->path))
		return -EAGAIN;
	placement->settled = placement->object->kind != PT_OBJECT_ANON;
	return 0;
}

int pt_objects_track_kernel(struct pt_objects *objects, const struct pt_sideband *sideband)
{
	return 0;
}

int pt_objects_find_kernel(struct pt_objects *objects, uint64_t address, uint64_t time_ns,
			   struct pt_placement *ret)
{
	uint64_t start = address >> 32 << 32;
	char path[32];

	snprintf(path, sizeof(path), "%" PRIx64, start);
	*ret = (struct pt_placement){ fake_object(objects, path), start, start + UINT32_MAX };
	return 0;
}
