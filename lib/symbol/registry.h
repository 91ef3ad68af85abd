/* The inside of the registry, for the files of this folder. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/table.h"
#include "symbol/indexer.h"
#include "symbol/object.h"

#define PT_IDS_A_PAGE 2048
#define PT_RETRY_NS (300 * PT_NS_PER_S) /* For a file that gave no names. */

/* What is no longer mapped stays whole for so long: its samples are still on their way, and a
 * compiler will soon run again. */
#define PT_MIN_IDLE_NS (30 * PT_NS_PER_S)

struct pt_key {
	uint64_t low, high;
};

/* The head of whatever is counted by reference and may be found by a key. */
struct pt_shared {
	atomic_uint refs;
	struct pt_key key;
};

struct pt_published {
	struct pt_key key;
	struct pt_shared *shared;
};

struct pt_job {
	STAILQ_ENTRY(pt_job) link;
	void (*run)(struct pt_job *job);
};

/* What the indexer made of a file, shared by all objects of files that agree. */
struct pt_tables {
	struct pt_shared shared;
	struct pt_index index;
	struct pt_outline outline;
	char *problem;
	uint64_t retry_ns;    /* Nonzero if the indexer failed. */
	size_t bytes;	      /* Counted against the limit. */
	size_t cramped_bytes; /* If the unwind table did not fit, the most that was allowed. */
	atomic_bool *used;    /* For each function, whether it was looked up. Live only. */
	_Atomic(struct pt_remnant *) remnant; /* It stands in for the index. */
	/* Under the lock. */
	bool ready;
	atomic_bool retired;
	SLIST_HEAD(, pt_entry) waiters;
	size_t pins;		/* Placements that are settled on them. */
	uint64_t idle_since_ns; /* Nonzero while they are in the list. */
	TAILQ_ENTRY(pt_tables) idle_link;
};

/* An object, with the registry's part of it. */
struct pt_entry {
	struct pt_object object;
	struct pt_objects *objects;
	struct pt_shared shared;
	size_t bytes;

	/* The names come from one of these. */
	struct pt_tables *tables;
	struct pt_jit *jit;
	char *sole_name; /* Of the one function, from `sole_start` on. */
	uint64_t sole_start;
	uint64_t base,
		size; /* Offsets below `size` are at `base` in the tables or the JIT's map. */

	/* The way to its file: see symbol/file.c. */
	struct pt_file_claim claim;
	struct pt_witness witness;
	uint64_t start, end;
	uint64_t checked_ns, written_wall_ns;
	uint64_t cgroups[8]; /* In which that file is known to be the one behind the build ID. */
	uint8_t n_cgroups;
	bool started;
	struct pt_entry *usual; /* For a probe, the object that it checks. */
	struct pt_job job;
	SLIST_ENTRY(pt_entry) waiting;

	char path[];
};

struct pt_objects {
	const struct pt_source *source;
	int files_socket;
	int cancel_fd;
	atomic_size_t memory_bytes;
	struct pt_store *store;	   /* NULL if live. */
	struct pt_indexer indexer; /* A recording's; the reader's alone. */
	struct pt_kernel *kernel;
	atomic_size_t table_bytes, other_bytes;
	atomic_uint_fast64_t progress;
	atomic_bool stopping;

	pthread_mutex_t lock;	/* For the rest. Never held while waiting for anything. */
	pthread_cond_t changed; /* A job has ended. */
	PT_TABLE(struct pt_published) published;
	struct pt_entry **pages[(1 << PT_FRAME_OBJECT_BITS) / PT_IDS_A_PAGE];
	uint32_t next_id;
	PT_VEC(uint32_t) free_ids;
	STAILQ_HEAD(, pt_job) jobs;
	unsigned workers;
	LIST_HEAD(, pt_jit) jits;
	TAILQ_HEAD(, pt_tables) idle; /* Those that have lost their last pin, oldest first. */
};

static inline struct pt_entry *pt_entry_of(const struct pt_object *object)
{
	return pt_container_of(object, struct pt_entry, object);
}

/* Folds bytes into a key that no stranger can predict. A key starts as what it is a key of. */
enum {
	PT_KEY_FILE = 1,
	PT_KEY_ANON,
	PT_KEY_FROZEN,
	PT_KEY_TABLES,
	PT_KEY_JIT
};
void pt_key_add(struct pt_key *key, const void *data, size_t size);

/* What is published under the key, with a reference; or NULL. The caller holds the lock. */
struct pt_shared *pt_shared_find(struct pt_objects *objects, const struct pt_key *key);
/* Takes the key from whatever had it. Without memory it just stays private. Under the lock. */
void pt_shared_publish(struct pt_objects *objects, struct pt_shared *shared);
/* Drops a reference, and returns true if the caller must free it. Not under the lock. */
bool pt_shared_release(struct pt_objects *objects, struct pt_shared *shared);

/* With one reference, and not published. NULL without memory. */
struct pt_entry *pt_entry_new(struct pt_objects *objects, enum pt_object_kind kind,
			      const char *path, size_t path_length);
/* The same, but one with that key if there is one. `*ret_new` tells which. */
struct pt_entry *pt_entry_get(struct pt_objects *objects, const struct pt_key *key,
			      enum pt_object_kind kind, const char *path, size_t path_length,
			      bool *ret_new);
/* Marks it loaded, and gives it an identity by its build ID if it has one. */
void pt_entry_finish(struct pt_entry *entry);
void pt_entry_unref(struct pt_entry *entry);

/* Live, runs the job in another thread; for a recording, now. */
void pt_job_start(struct pt_objects *objects, struct pt_job *job);

/* How many more bytes of tables fit. */
size_t pt_objects_room(const struct pt_objects *objects);

/* symbol/tables.c */

struct pt_tables *pt_tables_new(void);
void pt_tables_unref(struct pt_objects *objects, struct pt_tables *tables); /* Accepts NULL. */
/* Runs the indexer, within the registry's limits, which it fills into `call`. */
int pt_objects_index(struct pt_objects *objects, struct pt_indexer_call *call, struct pt_index *ret,
		     struct pt_error *err);
/* Whether a new mapping is better served by new tables. Only for those that are ready. */
bool pt_tables_are_stale(const struct pt_objects *objects, const struct pt_tables *tables);
/* Fills in the index or the problem. `what` is for the log. */
void pt_tables_fill(struct pt_objects *objects, struct pt_tables *tables,
		    struct pt_indexer_call *call, const char *what);

/* symbol/retire.c */

/* `name` may be NULL; otherwise only a function that has one counts. */
bool pt_tables_find(struct pt_tables *tables, uint64_t position, uint64_t *ret_start,
		    struct pt_buf *name);
/* Keeps them whole until they are unpinned. Returns false if they are stale. */
bool pt_tables_pin(struct pt_objects *objects, struct pt_tables *tables);
void pt_tables_unpin(struct pt_objects *objects, struct pt_tables *tables);
void pt_tables_unlist(struct pt_objects *objects, struct pt_tables *tables);
void pt_objects_make_room(struct pt_objects *objects, uint64_t now_ns);
void pt_remnant_free(struct pt_remnant *remnant);

/* symbol/file.c */

int pt_file_place(struct pt_objects *objects, const struct pt_mmap *mmap, enum pt_object_kind kind,
		  struct pt_entry **ret);
int pt_file_load(struct pt_placement *placement, const struct pt_witness *witness);
/* Why a file that could not be opened gives no names. */
const char *pt_file_explain(int error, bool live);

/* An object's file, open, and the way to its debug file. */
struct pt_binary {
	const struct pt_entry *entry;
	struct pt_file file;
	struct pt_file_request request;
};

int pt_binary_open(const struct pt_entry *entry, struct pt_binary *ret);
struct pt_indexer_call pt_binary_call(struct pt_binary *binary, enum pt_indexer_task task);

static inline void pt_binary_clear(struct pt_binary *binary)
{
	pt_file_clear(&binary->file);
}
