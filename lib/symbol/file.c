/* Objects that are ELF files, the vdso included.
 *
 * Mappings whose records say the same get one object, loaded by way of the first that is sampled.
 * But a record only makes a claim: a build ID can be forged, and an inode can be written anew. So
 * where an object cannot vouch for a later mapping, that one gets a probe: an object of its own,
 * which costs an open and no indexing, and is dropped if it finds the same tables. */
#include <elf.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/io.h"
#include "symbol/registry.h"
#include "symbol/store.h"

#define DELETED " (deleted)"
#define YEAR_2001_NS (1000000000 * PT_NS_PER_S)

static size_t length_undeleted(const char *path)
{
	size_t length = strnlen(path, PATH_MAX - 1), mark = strlen(DELETED);
	return length > mark && pt_streq(path + length - mark, DELETED) ? length - mark : length;
}

int pt_file_place(struct pt_objects *objects, const struct pt_mmap *mmap, enum pt_object_kind kind,
		  struct pt_entry **ret)
{
	/* A 32-bit process has another vdso. */
	bool narrow = kind == PT_OBJECT_VDSO && mmap->start <= UINT32_MAX;
	const uint64_t numbers[] = { mmap->major, mmap->minor, mmap->inode, mmap->generation,
				     narrow };
	size_t length = length_undeleted(mmap->path);
	struct pt_key key = { PT_KEY_FILE };
	bool is_new;

	pt_key_add(&key, mmap->path, length);
	if (mmap->build_id.size)
		pt_key_add(&key, mmap->build_id.bytes, pt_build_id_significant(&mmap->build_id));
	else
		pt_key_add(&key, numbers, sizeof(numbers));

	struct pt_entry *entry = pt_entry_get(objects, &key, kind, mmap->path, length, &is_new);
	if (!entry)
		return -ENOMEM;
	if (is_new) {
		entry->claim = (struct pt_file_claim){ mmap->build_id, mmap->major, mmap->minor,
						       mmap->inode, mmap->generation };
		entry->object.build_id = mmap->build_id;
		entry->object.identity = XXH3_64bits_withSeed(
			mmap->path, length, XXH3_64bits(numbers, sizeof(numbers)));
	}
	*ret = entry;
	return 0;
}

/* Every 64-bit process has the same vdso as this one. Its section headers come last. */
static int open_own_vdso(const struct pt_entry *entry, struct pt_file *ret)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	const struct pt_store *store = entry->objects->store;
	bool has_id = entry->claim.build_id.size;

	if (!image || entry->start <= UINT32_MAX || (store && !has_id && !pt_store_is_here(store)))
		return -ENOENT;

	PT_AUTO_FD fd = memfd_create("vdso", MFD_CLOEXEC);
	int r = fd < 0 ? pt_errno()
		       : pt_write_all(fd, image,
				      image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr));
	return r < 0 ? r : pt_file_adopt(PT_MOVE_FD(fd), has_id ? &entry->claim : NULL, ret);
}

int pt_binary_open(const struct pt_entry *entry, struct pt_binary *ret)
{
	const struct pt_objects *objects = entry->objects;
	struct pt_file_request *request = &ret->request;

	memset(ret, 0, sizeof(*ret));
	ret->entry = entry;
	ret->file.parcel = -1;
	request->kind = PT_FILE_BINARY;
	request->pid = entry->witness.pid;
	request->tid = entry->witness.tid;
	request->cgroup = entry->witness.cgroup;
	request->start = entry->start;
	request->end = entry->end;
	request->claim = entry->claim;
	snprintf(request->path, sizeof(request->path), "%s", entry->path);

	if (entry->object.kind == PT_OBJECT_VDSO) {
		int r = open_own_vdso(entry, &ret->file);
		if (r >= 0 || !objects->store)
			return r;
	}
	if (objects->store)
		return pt_store_open_binary(objects->store, request, &ret->file);
	return pt_files_open(objects->files_socket, request, objects->cancel_fd, &ret->file);
}

static int find_debug(void *context, const char *link)
{
	struct pt_binary *binary = context;
	const struct pt_objects *objects = binary->entry->objects;
	struct pt_file_request *request = &binary->request;
	struct pt_file debug;

	request->kind = PT_FILE_DEBUG;
	request->claim.build_id = binary->file.facts.outline.build_id;
	request->owner = binary->file.facts.owner;
	snprintf(request->link, sizeof(request->link), "%s", link);

	int r = objects->store
			? pt_store_open_debug(objects->store, request, &binary->file.facts, &debug)
			: pt_files_open(objects->files_socket, request, objects->cancel_fd, &debug);
	return r < 0 ? r : debug.parcel;
}

struct pt_indexer_call pt_binary_call(struct pt_binary *binary, enum pt_indexer_task task)
{
	return (struct pt_indexer_call){ .request.task = task,
					 .parcel = binary->file.parcel,
					 .offsets_fd = -1,
					 .find_debug = find_debug,
					 .context = binary };
}

static uint64_t file_identity(const struct pt_file_facts *facts)
{
	const uint64_t numbers[] = { facts->device, facts->inode, facts->size,
				     facts->changed_wall_ns };
	return XXH3_64bits(numbers, sizeof(numbers));
}

static struct pt_key tables_key(const struct pt_file_facts *facts)
{
	const struct pt_outline *outline = &facts->outline;
	const uint64_t numbers[] = { facts->owner, facts->size,
				     outline->build_id.size ? 0 : file_identity(facts) };
	struct pt_key key = { PT_KEY_TABLES };

	pt_key_add(&key, numbers, sizeof(numbers));
	pt_key_add(&key, outline->build_id.bytes, outline->build_id.size);
	pt_key_add(&key, outline->segments, outline->n_segments * sizeof(*outline->segments));
	return key;
}

/* Drops the reference that its job held. */
static void finish(struct pt_entry *entry)
{
	pt_entry_finish(entry);
	pt_entry_unref(entry);
}

enum role {
	NO_MEMORY,
	USE,
	WAIT,
	FILL
};

/* Gives the entry the tables of its file, which may be ready, in the making or new. */
static enum role join_tables(struct pt_entry *entry, const struct pt_file_facts *facts)
{
	struct pt_objects *objects = entry->objects;
	struct pt_key key = tables_key(facts);
	struct pt_tables *expired = NULL;
	enum role role = USE;

	pthread_mutex_lock(&objects->lock);
	struct pt_shared *shared = pt_shared_find(objects, &key);
	struct pt_tables *tables =
		shared ? pt_container_of(shared, struct pt_tables, shared) : NULL;

	if (tables && tables->ready &&
	    (pt_tables_are_stale(objects, tables) ||
	     (tables->problem && tables->retry_ns <= pt_now_ns())))
		expired = PT_MOVE(tables);
	if (!tables) {
		tables = pt_tables_new();
		role = tables ? FILL : NO_MEMORY;
	} else if (!tables->ready) {
		role = WAIT;
	}
	if (role == FILL) {
		tables->shared.key = key;
		tables->outline = facts->outline;
		pt_shared_publish(objects, &tables->shared);
	}
	if (role == FILL || role == WAIT)
		SLIST_INSERT_HEAD(&tables->waiters, entry, waiting);
	entry->tables = tables;
	pthread_mutex_unlock(&objects->lock);

	pt_tables_unref(objects, expired);
	return role;
}

/* Live, a reload may add an event that needs unwind tables. */
static bool needs_unwind_tables(const struct pt_source *source)
{
	if (source->live)
		return true;
	for (size_t i = 0; i < source->events.count; i++)
		if (source->events.items[i].layout.sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

static void fill_tables(struct pt_entry *entry, struct pt_binary *binary)
{
	struct pt_objects *objects = entry->objects;
	struct pt_tables *tables = entry->tables;
	struct pt_indexer_call call = pt_binary_call(
		binary, needs_unwind_tables(objects->source) ? PT_INDEXER_FUNCTIONS_AND_UNWIND
							     : PT_INDEXER_FUNCTIONS);

	if (!objects->store)
		pt_objects_make_room(objects, entry->witness.time_ns);
	pt_tables_fill(objects, tables, &call, entry->path);
	if (!objects->store && pt_index_count(&tables->index))
		tables->used = calloc(pt_index_count(&tables->index), sizeof(*tables->used));
	pthread_mutex_lock(&objects->lock);
	tables->ready = true;
	pthread_mutex_unlock(&objects->lock);
	for (struct pt_entry *next = SLIST_FIRST(&tables->waiters); (entry = next);) {
		next = SLIST_NEXT(entry, waiting);
		finish(entry);
	}
}

const char *pt_file_explain(int error, bool live)
{
	switch (error) {
	case -ENOENT:
		return live ? "its file was gone before it could be read"
			    : "its file was not found; supply it with --symbols";
	case -ESTALE:
		return live ? "its file was replaced before it could be read"
			    : "its file is now another build; supply the one that ran with "
			      "--symbols";
	case -EACCES:
	case -EPERM:
		return "permission to read its file was denied";
	case -ENOEXEC:
		return "its file is not a regular ELF file";
	case -ENOMEM:
		return "out of memory";
	case -ETIMEDOUT:
		return "its file system does not answer";
	default:
		return "its file could not be read";
	}
}

static void load(struct pt_job *job)
{
	struct pt_entry *entry = pt_container_of(job, struct pt_entry, job);
	PT_SCOPED(pt_binary) binary;
	enum role role = NO_MEMORY;

	entry->checked_ns = pt_now_ns();
	int r = pt_binary_open(entry, &binary);
	if (r >= 0) {
		const struct pt_file_facts *facts = &binary.file.facts;

		entry->object.build_id = facts->outline.build_id;
		entry->object.identity = file_identity(facts);
		entry->object.by_root = facts->owner == 0;
		entry->written_wall_ns = facts->written_wall_ns;
		entry->size = UINT32_MAX;
		role = join_tables(entry, facts);
	}
	if (role == NO_MEMORY)
		entry->object.problem =
			pt_file_explain(r < 0 ? r : -ENOMEM, entry->objects->source->live);
	if (role == FILL)
		fill_tables(entry, &binary);
	else if (role != WAIT)
		finish(entry);
}

/* 0 if unknown, as in a recording without clock data. */
static uint64_t mapped_wall_ns(const struct pt_entry *entry, const struct pt_witness *witness)
{
	uint64_t wall_ns = witness->mapped_ns + entry->objects->source->wall_offset_ns;
	return witness->mapped_ns && wall_ns > YEAR_2001_NS ? wall_ns : 0;
}

static void add_cgroup(struct pt_entry *entry, uint64_t cgroup)
{
	memmove(entry->cgroups + 1, entry->cgroups, sizeof(entry->cgroups) - sizeof(cgroup));
	entry->cgroups[0] = cgroup;
	entry->n_cgroups = pt_min(entry->n_cgroups + 1, PT_COUNT(entry->cgroups));
}

static void start(struct pt_entry *entry, const struct pt_placement *placement,
		  const struct pt_witness *witness)
{
	entry->started = true;
	entry->witness = *witness;
	entry->start = placement->start;
	entry->end = placement->end;
	entry->claim.mapped_wall_ns = mapped_wall_ns(entry, witness);
	add_cgroup(entry, witness->cgroup);
	entry->shared.refs++;
	entry->job.run = load;
	pt_job_start(entry->objects, &entry->job);
}

static bool vouches_for(const struct pt_entry *entry, const struct pt_witness *witness)
{
	if (entry->witness.pid == witness->pid && entry->witness.mapped_ns == witness->mapped_ns)
		return true;
	if (!entry->tables)
		return false;
	if (!entry->claim.build_id.size)
		return witness->mapped_ns <= entry->checked_ns &&
		       (!witness->mapped_ns ||
			entry->written_wall_ns <= mapped_wall_ns(entry, witness));

	/* Only root makes root's files, and a container's root speaks only for its container. */
	for (size_t i = 0; entry->object.by_root && i < entry->n_cgroups; i++)
		if (entry->cgroups[i] == witness->cgroup)
			return true;
	return false;
}

static void replace(struct pt_placement *placement, struct pt_entry *entry)
{
	pt_object_unref(placement->object);
	placement->object = &entry->object;
}

static int start_probe(struct pt_placement *placement, const struct pt_witness *witness)
{
	const struct pt_entry *usual = pt_entry_of(placement->object);
	struct pt_entry *probe =
		pt_entry_new(usual->objects, usual->object.kind, usual->path, strlen(usual->path));

	if (!probe)
		return -EAGAIN;
	probe->shared.key = usual->shared.key;
	probe->claim = usual->claim;
	probe->object.build_id = usual->claim.build_id;
	probe->object.identity = usual->object.identity + !!usual->tables;
	probe->usual = pt_entry_of(placement->object);
	placement->object = &probe->object;
	placement->retry_ns = 0;
	start(probe, placement, witness);
	return -EAGAIN;
}

/* Goes back to the usual object, unless the probe found another file: then it becomes the usual. */
static void end_probe(struct pt_placement *placement)
{
	struct pt_entry *probe = pt_entry_of(placement->object), *usual = probe->usual;
	struct pt_objects *objects = probe->objects;

	/* With the file gone, the build ID is all that there is to go by. */
	if (probe->tables == usual->tables || (!probe->tables && probe->claim.build_id.size &&
					       !pt_tables_are_stale(objects, usual->tables))) {
		if (probe->tables) {
			usual->checked_ns = pt_max(usual->checked_ns, probe->checked_ns);
			add_cgroup(usual, probe->witness.cgroup);
		}
		usual->shared.refs++;
		replace(placement, usual);
		return;
	}
	if (probe->tables) {
		pthread_mutex_lock(&objects->lock);
		pt_shared_publish(objects, &probe->shared);
		pthread_mutex_unlock(&objects->lock);
	}
	pt_entry_unref(PT_MOVE(probe->usual));
}

int pt_file_load(struct pt_placement *placement, const struct pt_witness *witness)
{
	struct pt_entry *entry = pt_entry_of(placement->object);

	if (placement->retry_ns)
		return witness->time_ns < placement->retry_ns ? 0 : start_probe(placement, witness);
	if (!entry->started)
		start(entry, placement, witness);
	if (!entry->object.loaded)
		return -EAGAIN;

	bool certain = entry->objects->store || entry->object.kind == PT_OBJECT_VDSO;

	if (entry->usual)
		end_probe(placement);
	else if (!certain && !vouches_for(entry, witness))
		return start_probe(placement, witness);

	entry = pt_entry_of(placement->object);
	if (entry->object.problem && !certain)
		placement->retry_ns = pt_now_ns() + PT_RETRY_NS;
	else if (!entry->tables || pt_tables_pin(entry->objects, entry->tables))
		placement->settled = true;
	else
		return start_probe(placement, witness);
	return 0;
}
