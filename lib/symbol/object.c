/* From a mapping to its object, and from an offset to its function. */
#include "symbol/object.h"

#include <fcntl.h>

#include "symbol/jit.h"
#include "symbol/registry.h"

static enum pt_object_kind kind_of(const char *path)
{
	/* Memory that the kernel presents as a file, and where JITs keep code they map twice. */
	static const char *const anonymous[] = {
		"//anon", "/anon_hugepage",	 "/dev/zero",  "/SYSV",
		"[",	  "/memfd:doublemapper", "/memfd:jit", "/memfd:vmem",
	};

	if (pt_streq(path, "[vdso]"))
		return PT_OBJECT_VDSO;
	for (size_t i = 0; i < PT_COUNT(anonymous); i++)
		if (pt_skip_prefix(path, anonymous[i]))
			return PT_OBJECT_ANON;
	return *path ? PT_OBJECT_FILE : PT_OBJECT_ANON;
}

int pt_objects_place(struct pt_objects *objects, const struct pt_sideband *mmap, uint64_t image,
		     struct pt_placement *ret)
{
	enum pt_object_kind kind = kind_of(mmap->mmap.path);
	uint64_t start = mmap->mmap.start;
	struct pt_entry *entry;

	int r = kind == PT_OBJECT_ANON ? pt_jit_place(objects, mmap, image, &entry)
				       : pt_file_place(objects, &mmap->mmap, kind, &entry);
	if (r < 0)
		return r;
	*ret = (struct pt_placement){ .object = &entry->object,
				      .start = start,
				      .end = start + pt_min(mmap->mmap.length, UINT64_MAX - start),
				      .offset = kind == PT_OBJECT_FILE ? mmap->mmap.offset : 0 };
	return 0;
}

void pt_placement_clear(struct pt_placement *placement)
{
	struct pt_entry *entry = placement->object ? pt_entry_of(placement->object) : NULL;

	if (entry && placement->settled && entry->tables) /* Until then a loader may set them. */
		pt_tables_unpin(entry->objects, entry->tables);
	if (entry && entry->jit)
		pt_jit_unplace(entry->jit);
	pt_object_unref(PT_MOVE(placement->object));
}

int pt_objects_load(struct pt_objects *objects, struct pt_placement *placement,
		    const struct pt_witness *witness)
{
	if (placement->settled)
		return 0;
	if (placement->object->kind != PT_OBJECT_ANON)
		return pt_file_load(placement, witness);
	pt_jit_sampled(placement, witness);
	return 0;
}

/* `name` may be NULL; otherwise only a function that has one counts. */
static bool look_up(struct pt_object *object, uint64_t offset, uint64_t *ret_start,
		    struct pt_buf *name)
{
	const struct pt_entry *entry = pt_entry_of(object);
	struct pt_jit_range function;

	if (!object->loaded || offset >= entry->size)
		return false;
	if (entry->tables) {
		if (!pt_tables_find(entry->tables, entry->base + offset, &function.start, name))
			return false;
	} else if (entry->sole_name && offset >= entry->sole_start) {
		if (name)
			pt_buf_add_text(name, entry->sole_name);
		function.start = entry->sole_start;
	} else if (!entry->jit || !pt_jit_find(entry->jit, entry->base + offset, &function, name)) {
		return false;
	}
	*ret_start = function.start - pt_min(function.start, entry->base);
	return true;
}

bool pt_object_function_start(struct pt_object *object, uint64_t offset, uint64_t *ret)
{
	return look_up(object, offset, ret, NULL);
}

bool pt_object_function_name(struct pt_object *object, uint64_t offset, struct pt_buf *out)
{
	uint64_t start;
	return look_up(object, offset, &start, out);
}

void pt_object_keep_name(struct pt_object *object, uint64_t offset)
{
	const struct pt_tables *tables = object->loaded ? pt_entry_of(object)->tables : NULL;
	uint64_t start;

	if (tables && tables->used)
		look_up(object, offset, &start, NULL);
}

/* The kernel's is empty: its addresses are secret. */
static const struct pt_outline *outline_of(const struct pt_object *object)
{
	const struct pt_tables *tables = object->loaded ? pt_entry_of(object)->tables : NULL;
	return tables ? &tables->outline : NULL;
}

bool pt_object_address(const struct pt_object *object, uint64_t offset, uint64_t *ret)
{
	const struct pt_outline *outline = outline_of(object);
	return outline && pt_outline_address(outline, offset, ret);
}

bool pt_object_extent(const struct pt_object *object, struct pt_object_extent *ret)
{
	const struct pt_outline *outline = outline_of(object);

	*ret = (struct pt_object_extent){ 0 };
	for (size_t i = outline ? outline->n_segments : 0; i-- > 0;) {
		const struct pt_segment *segment = &outline->segments[i];

		ret->first_load_address = segment->address;
		if (segment->executable) {
			ret->first_code_address = segment->address;
			ret->code_bytes += segment->size;
		}
	}
	return ret->code_bytes;
}

int pt_objects_identify(struct pt_objects *objects, const char *path, struct pt_build_id *ret,
			struct pt_error *err)
{
	PT_AUTO_FD fd = pt_file_open_regular(AT_FDCWD, path);
	struct pt_outline outline;

	int r = fd < 0 ? fd : pt_outline_read(fd, &outline);
	if (r == -ENOEXEC)
		return pt_fail(err, -EINVAL, "%s is not an ELF file", path);
	if (r < 0)
		return pt_fail(err, -EINVAL, "cannot read %s: %s", path, strerror(-r));
	if (!outline.build_id.size)
		return pt_fail(err, -EINVAL, "%s has no build ID; link it with -Wl,--build-id",
			       path);
	*ret = outline.build_id;
	return 0;
}
