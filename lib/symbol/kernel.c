/* Live, kallsyms tells where everything is, and KSYMBOL records keep BPF programs current. No
 * record tells of modules, so their list is checked while code outside the kernel proper runs.
 * A recording has MMAP records instead. All of this is the reader's, but for the job. */
#include "symbol/kernel.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/clock.h"
#include "symbol/kallsyms.h"

#define KERNEL "[kernel]"
#define CHECK_NS (2 * PT_NS_PER_S)
#define GRACE_NS (60 * PT_NS_PER_S) /* For samples that come after their code is gone. */

/* Code outside the kernel proper. */
struct extra {
	struct pt_placement placement;
	uint64_t from_ns, until_ns;
	uint64_t reach; /* The highest end up to here in the list. */
	bool listed;	/* It comes from kallsyms, which gives no ends: a record is more exact. */
};

struct pt_kernel {
	struct pt_objects *objects;
	struct pt_placement core;
	PT_VEC(struct extra) extras; /* Sorted by start. */
	char anchor[32];	     /* Of a recording. */

	bool started, waiting;
	uint64_t checked_ns, changed_ns; /* The list of modules changed after the latter. */
	struct pt_job job;
	atomic_bool done; /* The job has left the rest to the reader. */
	uint64_t modules_hash;
	struct pt_tables *fresh;
	struct pt_build_id build_id;
};

static struct pt_entry *new_entry(struct pt_kernel *kernel, const char *name, uint64_t size)
{
	struct pt_entry *entry =
		pt_entry_new(kernel->objects, PT_OBJECT_KERNEL, KERNEL, strlen(KERNEL));

	if (entry)
		entry->object.identity = XXH3_64bits_withSeed(name, strlen(name), size);
	return entry;
}

static struct pt_placement place(struct pt_entry *entry, uint64_t start, uint64_t size)
{
	return (struct pt_placement){ .object = &entry->object,
				      .start = start,
				      .end = start + pt_min(size, UINT64_MAX - start),
				      .settled = true };
}

static void attach(struct pt_entry *entry, struct pt_tables *tables,
		   const struct pt_index_region *region)
{
	tables->shared.refs++;
	entry->tables = tables;
	entry->base = region->position;
	entry->size = region->size;
}

/* Takes over the entry's reference. The list must be tidied afterwards. */
static int add_extra(struct pt_kernel *kernel, struct pt_placement placement, uint64_t from_ns,
		     bool listed)
{
	const struct extra extra = { placement, from_ns, UINT64_MAX, .listed = listed };

	int r = pt_vec_push(&kernel->extras, extra);
	if (r < 0)
		pt_object_unref(placement.object);
	return r;
}

/* Frees what is long gone, and sorts by insertion: few are ever out of place. */
static void tidy(struct pt_kernel *kernel, uint64_t now_ns)
{
	struct extra *all = kernel->extras.items;
	uint64_t reach = 0;
	size_t count = 0;

	for (size_t i = 0; i < kernel->extras.count; i++) {
		struct extra extra = all[i];

		if (kernel->objects->source->live && extra.until_ns < now_ns &&
		    now_ns - extra.until_ns > GRACE_NS) {
			pt_object_unref(extra.placement.object);
			continue;
		}

		size_t at = count++;
		for (; at && all[at - 1].placement.start > extra.placement.start; at--)
			all[at] = all[at - 1];
		all[at] = extra;
	}
	kernel->extras.count = count;
	pt_for_each(extra, &kernel->extras)
		extra->reach = reach = pt_max(reach, extra->placement.end);
}

static const struct extra *find_extra(const struct pt_kernel *kernel, uint64_t address,
				      uint64_t time_ns)
{
	const struct extra *all = kernel->extras.items, *best = NULL;
	size_t low = 0, high = kernel->extras.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].placement.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && all[low].reach > address) {
		const struct extra *extra = &all[low];

		if (address >= extra->placement.end || time_ns < extra->from_ns ||
		    time_ns >= extra->until_ns)
			continue;
		if (!best ||
		    (best->listed != extra->listed ? best->listed : best->from_ns < extra->from_ns))
			best = extra;
	}
	return best;
}

static int track_symbol(struct pt_kernel *kernel, const struct pt_sideband *record)
{
	pt_for_each(extra, &kernel->extras)
		if (extra->placement.start == record->ksymbol.start)
			extra->until_ns = pt_min(extra->until_ns, record->time_ns);
	if (record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return 0;

	struct pt_entry *entry = new_entry(kernel, record->ksymbol.name, record->ksymbol.length);
	if (!entry || !(entry->sole_name = strdup(record->ksymbol.name))) {
		pt_entry_unref(entry);
		return -ENOMEM;
	}
	entry->size = record->ksymbol.length;
	pt_entry_finish(entry);
	return add_extra(kernel, place(entry, record->ksymbol.start, entry->size), record->time_ns,
			 false);
}

/* The offset of this record is the address of the symbol that its path ends in. */
static int track_core(struct pt_kernel *kernel, const struct pt_mmap *mmap, const char *anchor)
{
	struct pt_entry *entry = new_entry(kernel, KERNEL, 0);

	if (!entry)
		return -ENOMEM;
	entry->object.build_id = mmap->build_id;
	kernel->core = place(entry, mmap->start, mmap->length);
	if (mmap->offset && mmap->offset >= mmap->start && mmap->offset < kernel->core.end)
		kernel->core.start = mmap->offset;
	else
		kernel->core.offset = PT_NO_OFFSET;
	snprintf(kernel->anchor, sizeof(kernel->anchor), "%s", anchor);
	return 0;
}

static int track_mapping(struct pt_kernel *kernel, const struct pt_sideband *record)
{
	const struct pt_mmap *mmap = &record->mmap;
	const char *anchor = pt_skip_prefix(mmap->path, "[kernel.kallsyms]");

	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_GUEST_KERNEL)
		return 0;
	if (anchor)
		return kernel->core.object ? 0 : track_core(kernel, mmap, anchor);

	/* Until it is loaded, this is the module's name. */
	const char *name = pt_base_name(mmap->path) + (mmap->path[0] == '[');
	struct pt_entry *entry = new_entry(kernel, name, mmap->length);
	if (!entry || !(entry->sole_name = strndup(name, strcspn(name, ".]")))) {
		pt_entry_unref(entry);
		return -ENOMEM;
	}
	entry->object.build_id = mmap->build_id;
	return add_extra(kernel, place(entry, mmap->start, mmap->length), record->time_ns, false);
}

int pt_objects_track_kernel(struct pt_objects *objects, const struct pt_sideband *sideband)
{
	int r = sideband->type == PERF_RECORD_KSYMBOL ? track_symbol(objects->kernel, sideband)
						      : track_mapping(objects->kernel, sideband);

	tidy(objects->kernel, sideband->time_ns);
	return r;
}

/*
 * A recording
 */

static const char *read_recorded_core(struct pt_kernel *kernel, struct pt_entry *entry)
{
	if (kernel->core.offset == PT_NO_OFFSET)
		return "the recording does not say where it was loaded; record as root";

	int r = pt_kallsyms_read_recorded(kernel->objects, &entry->object.build_id, kernel->anchor,
					  kernel->core.start, &entry->tables);
	if (r == -ENOENT || r == -ESTALE)
		return "it is not the running kernel; supply its vmlinux with --symbols";
	return r < 0 ? pt_file_explain(r, false) : NULL;
}

static void load_recorded_core(struct pt_kernel *kernel)
{
	struct pt_entry *entry = pt_entry_of(kernel->core.object);

	entry->object.problem = read_recorded_core(kernel, entry);

	const struct pt_index_region *region = pt_kallsyms_core(entry->tables);
	entry->size = region ? region->size : 0;
	pt_entry_finish(entry);
}

/* kallsyms describes a recorded module if it has that module at that very address. */
static void load_recorded_module(struct pt_kernel *kernel, const struct pt_placement *placement)
{
	struct pt_entry *entry = pt_entry_of(placement->object);
	PT_AUTO_FREE char *name = PT_MOVE(entry->sole_name);
	struct pt_object *core = kernel->core.object;
	size_t count = 0;

	if (core && !core->loaded)
		load_recorded_core(kernel);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';

	struct pt_tables *tables = core ? pt_entry_of(core)->tables : NULL;
	const struct pt_index_region *regions =
		tables ? pt_index_regions(&tables->index, &count) : NULL;

	for (size_t i = 0; i < count && !entry->tables; i++)
		if (regions[i].address == placement->start &&
		    strncmp(regions[i].name, name, sizeof(regions[i].name)) == 0)
			attach(entry, tables, &regions[i]);
	pt_entry_finish(entry);
}

static bool in_core(const struct pt_kernel *kernel, uint64_t address)
{
	return address >= kernel->core.start && address < kernel->core.end;
}

/* An old recording's kernel reaches to the end of the address space, over its modules. */
static int find_recorded(struct pt_kernel *kernel, uint64_t address, uint64_t time_ns,
			 struct pt_placement *ret)
{
	const struct extra *extra = find_extra(kernel, address, time_ns);

	if (!extra && !in_core(kernel, address))
		return -ENOENT;
	*ret = extra ? extra->placement : kernel->core;
	if (pt_likely(ret->object->loaded))
		return 0;
	if (extra)
		load_recorded_module(kernel, ret);
	else
		load_recorded_core(kernel);
	return 0;
}

/*
 * Live
 */

static void check(struct pt_job *job)
{
	struct pt_kernel *kernel = pt_container_of(job, struct pt_kernel, job);
	struct pt_objects *objects = kernel->objects;
	uint64_t hash = pt_kallsyms_modules_hash(objects);

	if (!kernel->core.object) {
		kernel->build_id = pt_kallsyms_build_id();
		kernel->fresh = pt_kallsyms_read_live(objects, PT_INDEXER_KALLSYMS);
	} else if (hash != kernel->modules_hash) {
		kernel->fresh = pt_kallsyms_read_live(objects, PT_INDEXER_KALLSYMS_EXTRAS);
	}
	kernel->modules_hash = hash;
	kernel->done = true;
	objects->progress++;
}

static void adopt_region(struct pt_kernel *kernel, const struct pt_index_region *region)
{
	char name[sizeof(region->name) + 1] = "";
	struct pt_entry *entry =
		new_entry(kernel, memcpy(name, region->name, sizeof(region->name)), region->size);

	if (!entry)
		return;

	struct pt_placement placement = place(entry, region->address, region->size);
	bool is_core = !*name && !kernel->core.object;

	attach(entry, kernel->fresh, region);
	if (is_core)
		entry->object.build_id = kernel->build_id;
	pt_entry_finish(entry);
	if (is_core)
		kernel->core = placement;
	else
		add_extra(kernel, placement, kernel->changed_ns, true);
}

static void adopt(struct pt_kernel *kernel)
{
	kernel->waiting = false;
	if (!kernel->fresh)
		return;

	size_t count;
	const struct pt_index_region *regions = pt_index_regions(&kernel->fresh->index, &count);

	pt_for_each(extra, &kernel->extras)
		if (extra->listed)
			extra->until_ns = pt_min(extra->until_ns, kernel->checked_ns);
	for (size_t i = 0; i < count; i++)
		adopt_region(kernel, &regions[i]);
	pt_tables_unref(kernel->objects, PT_MOVE(kernel->fresh));
	tidy(kernel, kernel->changed_ns);
}

static int find_live(struct pt_kernel *kernel, uint64_t address, uint64_t time_ns,
		     struct pt_placement *ret)
{
	if (!in_core(kernel, address) && kernel->waiting && kernel->done)
		adopt(kernel);
	if (pt_likely(in_core(kernel, address))) {
		*ret = kernel->core;
		return 0;
	}

	const struct extra *extra = find_extra(kernel, address, time_ns);
	uint64_t fresh_for_ns = kernel->core.object ? CHECK_NS : PT_RETRY_NS;

	if (!extra || extra->listed) {
		if (kernel->waiting)
			return -EAGAIN;
		if (!kernel->started || time_ns > kernel->checked_ns + fresh_for_ns) {
			kernel->started = kernel->waiting = true;
			kernel->done = false;
			kernel->changed_ns = kernel->checked_ns;
			kernel->checked_ns = pt_now_ns();
			pt_job_start(kernel->objects, &kernel->job);
			return -EAGAIN;
		}
	}
	if (!extra)
		return -ENOENT;
	*ret = extra->placement;
	return 0;
}

int pt_objects_find_kernel(struct pt_objects *objects, uint64_t address, uint64_t time_ns,
			   struct pt_placement *ret)
{
	return objects->store ? find_recorded(objects->kernel, address, time_ns, ret)
			      : find_live(objects->kernel, address, time_ns, ret);
}

int pt_kernel_new(struct pt_objects *objects, struct pt_kernel **ret)
{
	struct pt_kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return -ENOMEM;
	kernel->objects = objects;
	kernel->job.run = check;
	*ret = kernel;
	return 0;
}

void pt_kernel_free(struct pt_kernel *kernel)
{
	if (!kernel)
		return;
	pt_for_each(extra, &kernel->extras)
		pt_object_unref(extra->placement.object);
	pt_vec_clear(&kernel->extras);
	pt_object_unref(kernel->core.object);
	pt_tables_unref(kernel->objects, kernel->fresh);
	free(kernel);
}
