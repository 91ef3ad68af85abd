/* IDs, references and the threads that load. */
#include "symbol/registry.h"

#include <sys/eventfd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "symbol/jit.h"
#include "symbol/kernel.h"
#include "symbol/store.h"

/* They mostly wait, so this is how many files may hang before another has to queue. */
#define MAX_WORKERS 8

void pt_key_add(struct pt_key *key, const void *data, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, key->low ^ pt_hash_seed);
	*key = (struct pt_key){ hash.low64, hash.high64 ^ key->high };
}

struct pt_shared *pt_shared_find(struct pt_objects *objects, const struct pt_key *key)
{
	struct pt_published *slot = pt_table_get(&objects->published, key);

	if (!slot)
		return NULL;
	slot->shared->refs++;
	return slot->shared;
}

void pt_shared_publish(struct pt_objects *objects, struct pt_shared *shared)
{
	struct pt_published *slot = pt_table_put(&objects->published, &shared->key);

	if (slot)
		slot->shared = shared;
}

bool pt_shared_release(struct pt_objects *objects, struct pt_shared *shared)
{
	for (unsigned refs = shared->refs; refs > 1;)
		if (atomic_compare_exchange_weak(&shared->refs, &refs, refs - 1))
			return false;

	/* The last one goes under the lock, so that nobody finds it meanwhile. */
	pthread_mutex_lock(&objects->lock);
	bool last = --shared->refs == 0;
	struct pt_published *slot = last ? pt_table_get(&objects->published, &shared->key) : NULL;
	if (slot && slot->shared == shared)
		pt_table_remove(&objects->published, slot);
	pthread_mutex_unlock(&objects->lock);
	return last;
}

static struct pt_entry **slot_of(const struct pt_objects *objects, uint32_t id)
{
	return &objects->pages[id / PT_IDS_A_PAGE][id % PT_IDS_A_PAGE];
}

/* Returns 0 if there is none. */
static uint32_t take_id(struct pt_objects *objects)
{
	size_t page = objects->next_id / PT_IDS_A_PAGE;

	if (objects->free_ids.count)
		return objects->free_ids.items[--objects->free_ids.count];
	/* With room to give back every ID, freeing cannot fail. */
	if (page == PT_COUNT(objects->pages) ||
	    pt_vec_reserve(&objects->free_ids, objects->next_id) < 0)
		return 0;
	if (!objects->pages[page])
		objects->pages[page] = calloc(PT_IDS_A_PAGE, sizeof(struct pt_entry *));
	return objects->pages[page] ? objects->next_id++ : 0;
}

struct pt_entry *pt_entry_new(struct pt_objects *objects, enum pt_object_kind kind,
			      const char *path, size_t path_length)
{
	size_t bytes = sizeof(struct pt_entry) + path_length + 1;
	PT_AUTO_FREE struct pt_entry *entry = calloc(1, bytes);
	if (!entry)
		return NULL;

	pthread_mutex_lock(&objects->lock);
	entry->object.id = take_id(objects);
	if (entry->object.id)
		*slot_of(objects, entry->object.id) = entry;
	pthread_mutex_unlock(&objects->lock);
	if (!entry->object.id)
		return NULL;

	entry->object.kind = kind;
	entry->object.path = memcpy(entry->path, path, path_length);
	entry->objects = objects;
	entry->shared.refs = 1;
	entry->bytes = bytes;
	objects->other_bytes += bytes;
	return PT_MOVE(entry);
}

struct pt_entry *pt_entry_get(struct pt_objects *objects, const struct pt_key *key,
			      enum pt_object_kind kind, const char *path, size_t path_length,
			      bool *ret_new)
{
	pthread_mutex_lock(&objects->lock);
	struct pt_shared *shared = pt_shared_find(objects, key);
	pthread_mutex_unlock(&objects->lock);

	*ret_new = !shared;
	if (shared)
		return pt_container_of(shared, struct pt_entry, shared);

	struct pt_entry *entry = pt_entry_new(objects, kind, path, path_length);
	if (entry) {
		entry->shared.key = *key;
		pthread_mutex_lock(&objects->lock);
		pt_shared_publish(objects, &entry->shared);
		pthread_mutex_unlock(&objects->lock);
	}
	return entry;
}

void pt_entry_finish(struct pt_entry *entry)
{
	struct pt_object *object = &entry->object;
	size_t id_size = pt_build_id_significant(&object->build_id);

	if (id_size)
		object->identity = XXH3_64bits(object->build_id.bytes, id_size);
	if (entry->tables) {
		object->problem = entry->tables->problem;
		object->unwind_table = entry->tables->index.parts[PT_INDEX_UNWIND];
	}
	object->loaded = true;
	entry->objects->progress++;
}

void pt_entry_unref(struct pt_entry *entry)
{
	if (!entry || !pt_shared_release(entry->objects, &entry->shared))
		return;

	struct pt_objects *objects = entry->objects;

	pthread_mutex_lock(&objects->lock);
	*slot_of(objects, entry->object.id) = NULL;
	objects->free_ids.items[objects->free_ids.count++] = entry->object.id;
	pthread_mutex_unlock(&objects->lock);
	objects->other_bytes -= entry->bytes;
	pt_tables_unref(objects, entry->tables);
	pt_jit_unref(entry->jit);
	pt_entry_unref(entry->usual);
	free(entry->sole_name);
	free(entry);
}

struct pt_object *pt_objects_at(const struct pt_objects *objects, uint32_t id)
{
	return &(*slot_of(objects, id))->object;
}

struct pt_object *pt_object_ref(struct pt_object *object)
{
	if (object->id > PT_OBJECT_ID_KERNEL)
		pt_entry_of(object)->shared.refs++;
	return object;
}

void pt_object_unref(struct pt_object *object)
{
	if (object && object->id > PT_OBJECT_ID_KERNEL)
		pt_entry_unref(pt_entry_of(object));
}

/* Ends when the queue is empty, so that an idle daemon has none. */
static void *work(void *data)
{
	struct pt_objects *objects = data;

	pthread_mutex_lock(&objects->lock);
	for (struct pt_job *job; (job = STAILQ_FIRST(&objects->jobs));) {
		STAILQ_REMOVE_HEAD(&objects->jobs, link);
		pthread_mutex_unlock(&objects->lock);
		job->run(job);
		pthread_mutex_lock(&objects->lock);
		pthread_cond_broadcast(&objects->changed);
	}
	objects->workers--;
	pthread_mutex_unlock(&objects->lock);
	return NULL;
}

void pt_job_start(struct pt_objects *objects, struct pt_job *job)
{
	pthread_t thread;
	int r = 0;

	if (objects->store) {
		job->run(job);
		return;
	}
	pthread_mutex_lock(&objects->lock);
	STAILQ_INSERT_TAIL(&objects->jobs, job, link);
	if (objects->workers < MAX_WORKERS) {
		r = pthread_create(&thread, NULL, work, objects);
		if (r == 0) {
			pthread_detach(thread);
			objects->workers++;
		}
	}
	pthread_mutex_unlock(&objects->lock);
	if (r)
		pt_log(LOG_WARNING, "cannot start a thread to read symbols: %s", strerror(r));
}

uint64_t pt_objects_progress(const struct pt_objects *objects)
{
	return objects->progress;
}

size_t pt_objects_bytes(const struct pt_objects *objects)
{
	return objects->table_bytes + objects->other_bytes;
}

void pt_objects_set_memory(struct pt_objects *objects, size_t memory_bytes)
{
	objects->memory_bytes = memory_bytes ? memory_bytes : SIZE_MAX / 2;
}

size_t pt_objects_room(const struct pt_objects *objects)
{
	size_t limit = objects->memory_bytes;

	return limit - pt_min(objects->table_bytes, limit);
}

static int add_fixed(struct pt_objects *objects, enum pt_object_kind kind, const char *path)
{
	struct pt_entry *entry = pt_entry_new(objects, kind, path, strlen(path));

	if (!entry)
		return -ENOMEM;
	entry->object.identity = entry->object.id;
	pt_entry_finish(entry);
	return 0;
}

int pt_objects_new(const struct pt_objects_options *options, struct pt_objects **ret,
		   struct pt_error *err)
{
	PT_AUTO(pt_objects) objects = calloc(1, sizeof(*objects));
	if (!objects)
		return pt_fail_memory(err);

	objects->source = options->source;
	objects->files_socket = options->files_socket;
	pt_objects_set_memory(objects, options->memory_bytes);
	objects->next_id = PT_OBJECT_ID_UNKNOWN;
	pthread_mutex_init(&objects->lock, NULL);
	pthread_cond_init(&objects->changed, NULL);
	STAILQ_INIT(&objects->jobs);
	TAILQ_INIT(&objects->idle);

	objects->cancel_fd = eventfd(0, EFD_CLOEXEC);
	if (objects->cancel_fd < 0)
		return pt_fail(err, pt_errno(), "cannot create an eventfd: %m");
	if (add_fixed(objects, PT_OBJECT_UNKNOWN, "[unknown]") < 0 ||
	    add_fixed(objects, PT_OBJECT_KERNEL, "[kernel]") < 0 ||
	    pt_kernel_new(objects, &objects->kernel) < 0)
		return pt_fail_memory(err);
	if (!options->source->live) {
		int r = pt_store_new(options, &objects->store, err);
		if (r < 0)
			return r;
	}
	*ret = PT_MOVE(objects);
	return 0;
}

/* Cancelled jobs end at once, and give up their references. */
static void stop_jobs(struct pt_objects *objects)
{
	objects->stopping = true;
	eventfd_write(objects->cancel_fd, 1);

	pthread_mutex_lock(&objects->lock);
	while (objects->workers)
		pthread_cond_wait(&objects->changed, &objects->lock);
	objects->workers++;
	pthread_mutex_unlock(&objects->lock);
	work(objects); /* Those for which no thread could be started. */
}

void pt_objects_free(struct pt_objects *objects)
{
	if (!objects)
		return;
	stop_jobs(objects);
	pt_kernel_free(objects->kernel);
	pt_store_free(objects->store);
	pt_indexer_clear(&objects->indexer);
	for (uint32_t id = PT_OBJECT_ID_UNKNOWN; id <= PT_OBJECT_ID_KERNEL; id++)
		if (id < objects->next_id)
			pt_entry_unref(*slot_of(objects, id));
	for (size_t i = 0; i < PT_COUNT(objects->pages); i++)
		free(objects->pages[i]);
	pt_vec_clear(&objects->free_ids);
	pt_table_clear(&objects->published);
	pt_close(&objects->cancel_fd);
	pthread_cond_destroy(&objects->changed);
	pthread_mutex_destroy(&objects->lock);
	free(objects);
}
