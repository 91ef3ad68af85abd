#include "symbol/jit.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "symbol/store.h"

#define ANON "[anon]"
#define MAX_MAP_BYTES (16 * PT_MIB)
#define MAX_BACKLOG_BYTES (1024 * PT_MIB) /* Of more, only the end is read. */
#define MAX_RANGES 128
#define REST_NS PT_NS_PER_S
#define REST_FACTOR 20 /* A map that grows without end gets that small a share of a CPU. */
#define BURST_NS (100 * PT_NS_PER_S) /* That share is taken over so long. */
#define SETTLE_NS (250 * PT_NS_PER_MS)

struct pt_jit {
	struct pt_shared shared;
	struct pt_objects *objects;
	struct pt_job job;
	uint32_t pid;
	uint64_t mapped_wall_ns;
	_Atomic uint64_t sampled_ns; /* The newest sample. */
	_Atomic uint64_t read_ns;    /* When the last reading was asked for. */
	_Atomic uint64_t rested_ns;  /* Samples start no reading before that. */

	/* Under the registry's lock. */
	LIST_ENTRY(pt_jit) link; /* Once it has been sampled. */
	bool listed, reading;
	uint64_t paid_ns; /* When the readings so far are within its share. */
	size_t placements;
	uint64_t unmapped_ns; /* When the last of them went. */
	struct pt_witness witness;
	PT_VEC(struct pt_jit_range) sampled; /* Sorted by start. */

	/* The job's own. */
	uint32_t owner, inner_pid;
	uint64_t inode;
	char tail[128]; /* The last bytes read. If they change, the map was written anew. */
	size_t tail_size;

	pthread_mutex_t map_lock;
	struct pt_jit_map map;
};

static void read_map(struct pt_job *job);

static struct pt_jit *get_jit(struct pt_objects *objects, const struct pt_sideband *mmap,
			      uint64_t image)
{
	struct pt_key key = { PT_KEY_JIT, image };
	struct pt_jit *jit;

	pthread_mutex_lock(&objects->lock);
	struct pt_shared *shared = pt_shared_find(objects, &key);
	jit = shared ? pt_container_of(shared, struct pt_jit, shared) : calloc(1, sizeof(*jit));
	if (jit && !shared) {
		jit->shared = (struct pt_shared){ .refs = 1, .key = key };
		jit->objects = objects;
		jit->job.run = read_map;
		jit->pid = mmap->pid;
		jit->mapped_wall_ns = mmap->time_ns + objects->source->wall_offset_ns;
		jit->owner = PT_NO_UID;
		pthread_mutex_init(&jit->map_lock, NULL);
		pt_shared_publish(objects, &jit->shared);
		objects->other_bytes += sizeof(*jit);
	}
	pthread_mutex_unlock(&objects->lock);
	return jit;
}

void pt_jit_unref(struct pt_jit *jit)
{
	if (!jit || !pt_shared_release(jit->objects, &jit->shared))
		return;

	struct pt_objects *objects = jit->objects;

	pthread_mutex_lock(&objects->lock);
	if (jit->listed)
		LIST_REMOVE(jit, link);
	pthread_mutex_unlock(&objects->lock);
	objects->table_bytes -= jit->map.bytes;
	objects->other_bytes -= sizeof(*jit);
	pt_jit_map_clear(&jit->map);
	pt_vec_clear(&jit->sampled);
	pthread_mutex_destroy(&jit->map_lock);
	free(jit);
}

int pt_jit_place(struct pt_objects *objects, const struct pt_sideband *mmap, uint64_t image,
		 struct pt_entry **ret)
{
	const uint64_t numbers[] = { image, mmap->mmap.start };
	struct pt_key key = { PT_KEY_ANON };
	bool is_new;

	pt_key_add(&key, numbers, sizeof(numbers));
	struct pt_entry *entry =
		pt_entry_get(objects, &key, PT_OBJECT_ANON, ANON, strlen(ANON), &is_new);
	if (entry && is_new) {
		entry->jit = get_jit(objects, mmap, image);
		if (!entry->jit)
			pt_entry_unref(PT_MOVE(entry));
	}
	if (!entry)
		return -ENOMEM;
	if (is_new) {
		entry->base = mmap->mmap.start;
		entry->size = PT_NO_OFFSET;
		entry->object.identity = XXH3_64bits(numbers, sizeof(numbers));
		entry->object.loaded = true;
	}
	pthread_mutex_lock(&objects->lock);
	entry->jit->placements++;
	pthread_mutex_unlock(&objects->lock);
	*ret = entry;
	return 0;
}

void pt_jit_unplace(struct pt_jit *jit)
{
	pthread_mutex_lock(&jit->objects->lock);
	jit->placements--;
	jit->unmapped_ns = pt_now_ns();
	pthread_mutex_unlock(&jit->objects->lock);
}

static void set_map_bytes(struct pt_jit *jit, size_t before)
{
	jit->objects->table_bytes += jit->map.bytes - before;
}

static void start_over(struct pt_jit *jit)
{
	pthread_mutex_lock(&jit->map_lock);
	size_t before = jit->map.bytes;
	pt_jit_map_clear(&jit->map);
	set_map_bytes(jit, before);
	pthread_mutex_unlock(&jit->map_lock);
	jit->tail_size = 0;
}

/* Returns how many bytes it is done with. */
static size_t add_lines(struct pt_jit *jit, const char *text, size_t size, bool fills_piece)
{
	struct pt_objects *objects = jit->objects;
	struct pt_jit_range sampled[MAX_RANGES];
	size_t n_sampled = 0;

	pthread_mutex_lock(&objects->lock);
	pt_for_each(range, &jit->sampled)
		sampled[n_sampled++] = *range;
	pthread_mutex_unlock(&objects->lock);

	pthread_mutex_lock(&jit->map_lock);
	size_t before = jit->map.bytes;
	uint64_t read_before = jit->map.read_bytes;
	/* Half of what room there is, so that no JIT leaves binaries without any. */
	size_t max_bytes = pt_min(MAX_MAP_BYTES, (before + pt_objects_room(objects)) / 2);

	if (pt_jit_map_add(&jit->map, text, size) == 0 && fills_piece &&
	    jit->map.read_bytes == read_before)
		jit->map.read_bytes += size; /* No line is that long. */
	pt_jit_map_trim(&jit->map, max_bytes, sampled, n_sampled);
	set_map_bytes(jit, before);
	pthread_mutex_unlock(&jit->map_lock);
	return jit->map.read_bytes - read_before;
}

/* A piece begins with the tail of the one before. */
static uint64_t next_piece(const struct pt_jit *jit)
{
	return jit->map.read_bytes - jit->tail_size;
}

/* Adds the piece that starts at `at` in `fd`. Returns whether there may be more. */
static bool add_piece(struct pt_jit *jit, int fd, uint64_t at)
{
	PT_AUTO_FREE char *text = malloc(PT_JIT_PIECE_BYTES);
	ssize_t size = text ? pread(fd, text, PT_JIT_PIECE_BYTES, (off_t)at) : -1;
	size_t known = jit->tail_size;
	bool full = size == PT_JIT_PIECE_BYTES;

	if (size < 0)
		return false;
	if ((size_t)size < known || memcmp(text, jit->tail, known) != 0) {
		start_over(jit);
		return true;
	}

	size_t end = known + add_lines(jit, text + known, size - known, full);

	jit->tail_size = pt_min(end, sizeof(jit->tail));
	memcpy(jit->tail, text + end - jit->tail_size, jit->tail_size);
	return full && end > known;
}

/* Returns whether there may be more. */
static bool read_live_piece(struct pt_jit *jit, const struct pt_witness *witness)
{
	struct pt_objects *objects = jit->objects;
	PT_SCOPED(pt_file) file = PT_NO_FILE;
	const struct pt_file_request request = {
		.kind = PT_FILE_JIT_MAP,
		.pid = jit->pid,
		.tid = witness->pid == jit->pid ? witness->tid : jit->pid,
		.cgroup = witness->cgroup,
		.claim = { .inode = jit->inode, .mapped_wall_ns = jit->mapped_wall_ns },
		.owner = jit->owner,
		.inner_pid = jit->inner_pid,
		.offset = next_piece(jit),
	};

	if (pt_files_open(objects->files_socket, &request, objects->cancel_fd, &file) < 0)
		return false;
	jit->owner = file.facts.owner;
	jit->inner_pid = file.facts.inner_pid;
	jit->inode = file.facts.inode;
	if (jit->map.read_bytes &&
	    (jit->inode != request.claim.inode || file.facts.size < request.offset)) {
		start_over(jit);
		return true;
	}
	if (file.facts.size - request.offset > 2 * MAX_BACKLOG_BYTES) {
		jit->map.read_bytes = file.facts.size - MAX_BACKLOG_BYTES;
		jit->tail_size = 0;
		return true;
	}

	PT_AUTO_FD fd = pt_parcel_unwrap(file.parcel);
	return fd >= 0 && add_piece(jit, fd, 0);
}

/* Under the registry's lock. History has copied the names of its samples by then. */
static bool is_over(const struct pt_jit *jit, uint64_t now_ns)
{
	return !jit->placements && jit->unmapped_ns + PT_MIN_IDLE_NS <= now_ns;
}

static void read_all(struct pt_jit *jit, const struct pt_witness *witness)
{
	const struct pt_store *store = jit->objects->store;
	PT_AUTO_FD fd = store ? pt_store_open_jit_map(store, jit->pid) : -1;

	for (size_t left = 2 * MAX_BACKLOG_BYTES / PT_JIT_PIECE_BYTES; left; left--)
		if (store ? !add_piece(jit, fd, next_piece(jit)) : !read_live_piece(jit, witness))
			break;
}

static void read_map(struct pt_job *job)
{
	struct pt_jit *jit = pt_container_of(job, struct pt_jit, job);
	struct pt_objects *objects = jit->objects;
	uint64_t began_ns = pt_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pthread_mutex_lock(&objects->lock);
	struct pt_witness witness = jit->witness;
	bool over = is_over(jit, pt_now_ns());
	if (over) {
		LIST_REMOVE(jit, link);
		jit->listed = false;
	}
	pthread_mutex_unlock(&objects->lock);

	if (over)
		start_over(jit);
	else
		read_all(jit, &witness);

	uint64_t rest_ns = REST_FACTOR * (pt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	uint64_t now_ns = pt_now_ns();

	pthread_mutex_lock(&objects->lock);
	jit->reading = false;
	jit->paid_ns = pt_max(jit->paid_ns, now_ns - pt_min(now_ns, BURST_NS)) + rest_ns;
	jit->rested_ns = objects->store ? UINT64_MAX : pt_max(jit->paid_ns, now_ns + REST_NS);
	pthread_mutex_unlock(&objects->lock);
	pt_jit_unref(jit);
}

/* Under the registry's lock. If it returns true, the caller must start the job. */
static bool claim_reading(struct pt_jit *jit)
{
	/* With no reference left, it is on its way out of the list. */
	if (jit->reading || !jit->shared.refs)
		return false;
	jit->shared.refs++;
	jit->reading = true;
	jit->read_ns = pt_now_ns();
	jit->rested_ns = UINT64_MAX;
	return true;
}

/* Under the registry's lock. When there are too many, two neighbours become one. */
static void note_range(struct pt_jit *jit, uint64_t start, uint64_t end)
{
	size_t count = jit->sampled.count, at = 0;

	while (at < count && jit->sampled.items[at].start < start)
		at++;
	if (count == MAX_RANGES || pt_vec_reserve(&jit->sampled, 1) < 0) {
		if (count) {
			struct pt_jit_range *near = &jit->sampled.items[at ? at - 1 : 0];
			*near = (struct pt_jit_range){ pt_min(near->start, start),
						       pt_max(near->end, end) };
		}
		return;
	}

	struct pt_jit_range *place = &jit->sampled.items[at];
	memmove(place + 1, place, (jit->sampled.count++ - at) * sizeof(*place));
	*place = (struct pt_jit_range){ start, end };
}

void pt_jit_sampled(const struct pt_placement *placement, const struct pt_witness *witness)
{
	struct pt_entry *entry = pt_entry_of(placement->object);
	struct pt_objects *objects = entry->objects;
	struct pt_jit *jit = entry->jit;
	bool due = witness->time_ns >= jit->rested_ns;

	if (witness->time_ns > jit->sampled_ns)
		atomic_store_explicit(&jit->sampled_ns, witness->time_ns, memory_order_relaxed);
	if (pt_likely(!due && placement->end <= entry->end))
		return;

	pthread_mutex_lock(&objects->lock);
	if (placement->end > entry->end) {
		entry->end = placement->end;
		note_range(jit, entry->base, entry->end);
	}
	if (!jit->listed)
		LIST_INSERT_HEAD(&objects->jits, jit, link);
	jit->listed = true;
	jit->witness = *witness;
	due = due && claim_reading(jit);
	pthread_mutex_unlock(&objects->lock);
	if (due)
		pt_job_start(objects, &jit->job);
}

static bool is_behind(const struct pt_jit *jit, uint64_t now_ns)
{
	return jit->sampled_ns > jit->read_ns && jit->paid_ns <= now_ns;
}

/* Under the registry's lock. A reading that is overdue is stuck, and not worth another wait. */
static bool is_being_read(const struct pt_objects *objects, uint64_t now_ns)
{
	const struct pt_jit *jit;

	LIST_FOREACH(jit, &objects->jits, link)
		if (jit->reading && jit->read_ns + SETTLE_NS > now_ns)
			return true;
	return false;
}

void pt_objects_settle(struct pt_objects *objects)
{
	uint64_t began_ns = pt_now_ns(), end_ns = began_ns + SETTLE_NS;
	struct timespec deadline = { (time_t)(end_ns / PT_NS_PER_S), (long)(end_ns % PT_NS_PER_S) };
	STAILQ_HEAD(, pt_job) due = STAILQ_HEAD_INITIALIZER(due);
	struct pt_jit *jit;

	if (objects->store)
		return;
	pthread_mutex_lock(&objects->lock);
	LIST_FOREACH(jit, &objects->jits, link)
		if ((is_behind(jit, began_ns) || is_over(jit, began_ns)) && claim_reading(jit))
			STAILQ_INSERT_TAIL(&due, &jit->job, link);
	pthread_mutex_unlock(&objects->lock);

	for (struct pt_job *job; (job = STAILQ_FIRST(&due));) {
		STAILQ_REMOVE_HEAD(&due, link);
		pt_job_start(objects, job);
	}

	pthread_mutex_lock(&objects->lock);
	while (is_being_read(objects, began_ns))
		if (pthread_cond_clockwait(&objects->changed, &objects->lock, CLOCK_MONOTONIC,
					   &deadline) != 0)
			break;
	pthread_mutex_unlock(&objects->lock);
}

bool pt_jit_find(struct pt_jit *jit, uint64_t address, struct pt_jit_range *ret,
		 struct pt_buf *name)
{
	pthread_mutex_lock(&jit->map_lock);
	const struct pt_jit_function *function = pt_jit_map_find(&jit->map, address);
	if (function) {
		*ret = (struct pt_jit_range){ function->start, function->end };
		if (name)
			pt_buf_add_text(name, function->name);
	}
	pthread_mutex_unlock(&jit->map_lock);
	return function;
}

struct pt_object *pt_object_freeze(struct pt_object *object, uint64_t offset)
{
	const struct pt_entry *region = pt_entry_of(object);
	struct pt_key key = { PT_KEY_FROZEN, object->identity };
	struct pt_jit_range function = { 0 };
	PT_SCOPED(pt_buf) name = { 0 };
	bool is_new;

	if (offset < region->size)
		pt_jit_find(region->jit, region->base + offset, &function, &name);
	if (name.error)
		return NULL;
	pt_key_add(&key, &function, sizeof(function));
	pt_key_add(&key, pt_buf_text(&name), name.size);

	struct pt_entry *entry =
		pt_entry_get(region->objects, &key, PT_OBJECT_ANON, ANON, strlen(ANON), &is_new);
	if (!entry)
		return NULL;
	if (is_new) {
		entry->sole_name = PT_MOVE(name.data);
		entry->sole_start = function.start - pt_min(function.start, region->base);
		entry->size = function.end - pt_min(function.end, region->base);
		entry->bytes += name.capacity;
		entry->objects->other_bytes += name.capacity;
		entry->object.identity = key.high;
		entry->object.loaded = true;
	}
	return &entry->object;
}
