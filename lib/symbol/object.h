/* Objects: the files, kernel parts and anonymous regions that code runs from.
 *
 * The reader makes them and asks for their tables, which threads of the registry get from the
 * indexer. Once loaded, an object is immutable but for a JIT's names, and any thread that holds a
 * reference may use it. */
#pragma once

#include <stdatomic.h>

#include "base/buf.h"
#include "base/error.h"
#include "source/source.h"
#include "symbol/frame.h"

enum pt_object_kind {
	PT_OBJECT_UNKNOWN,
	PT_OBJECT_FILE,
	PT_OBJECT_KERNEL, /* The kernel proper, a module or a BPF program. */
	PT_OBJECT_VDSO,
	PT_OBJECT_ANON, /* Its names come from a JIT's map, and change over time. */
};

/* The part of an object that all may read; the registry keeps more behind it. */
struct pt_object {
	uint32_t id; /* Reused once the object is freed. */
	enum pt_object_kind kind;
	const char *path;   /* The first seen, or [kernel], [vdso], [anon], [unknown]. */
	atomic_bool loaded; /* Nothing more will be learnt, perhaps because nothing could be. */
	/* The rest is valid once it is loaded. */
	struct pt_build_id build_id;
	uint64_t identity; /* Equal for objects whose results merge: by build ID, else by file. */
	bool by_root; /* Root owns its file: of objects that merge, trust such a one for names. */
	const char *problem;	      /* Why it has no names, as a sentence; or NULL. */
	struct pt_bytes unwind_table; /* See symbol/cfi.h. Aligned to 8, untrusted, maybe empty. */
};

struct pt_objects;

struct pt_objects_options {
	const struct pt_source *source;	 /* Must outlive the registry. */
	int files_socket;		 /* Live: pt_opener_files_socket. Otherwise -1. */
	const char *const *symbol_paths; /* Files and folders with a recording's binaries. */
	size_t n_symbol_paths;
	size_t memory_bytes; /* For all tables together; 0 is no limit. */
};

int pt_objects_new(const struct pt_objects_options *options, struct pt_objects **ret,
		   struct pt_error *err);
void pt_objects_free(struct pt_objects *objects); /* After the last reference is gone. */
PT_DEFINE_AUTO(pt_objects);

/*
 * For the reader's thread. None of these opens a path.
 */

/* One place where an object is mapped. */
struct pt_placement {
	struct pt_object *object;
	uint64_t start, end;
	uint64_t offset; /* Of `start` in the object, or PT_NO_OFFSET. */
	/* These two are pt_objects_load's. */
	bool settled;	   /* It has no more to do here. */
	uint64_t retry_ns; /* When to try again a file that gave no names. */
};

/* The object of a user-space MMAP or MMAP2 record, with a reference for the caller. `image` is
 * unique to one program run by one process. Cheap: nothing is opened. Returns 0 or -ENOMEM. */
int pt_objects_place(struct pt_objects *objects, const struct pt_sideband *mmap, uint64_t image,
		     struct pt_placement *ret);

/* Gives up such a placement, and its reference. */
void pt_placement_clear(struct pt_placement *placement);

/* Takes a KSYMBOL record or an MMAP record of the kernel. Returns 0 or -ENOMEM. */
int pt_objects_track_kernel(struct pt_objects *objects, const struct pt_sideband *sideband);

/* What holds a kernel address at that time, loaded and borrowed until the next call that tracks the
 * kernel. Returns 0, -ENOENT, or -EAGAIN while the kernel's symbols are being read. */
int pt_objects_find_kernel(struct pt_objects *objects, uint64_t address, uint64_t time_ns,
			   struct pt_placement *ret);

/* Who was sampled in a placement: the way to its file. */
struct pt_witness {
	uint32_t pid, tid;
	uint64_t cgroup;
	uint64_t mapped_ns, time_ns; /* When it was mapped, and sampled. */
};

/* Call when a placement is sampled, unless it is settled. Returns 0 if its object is loaded, else
 * starts on that and returns -EAGAIN. For a recording it waits instead. It may replace
 * `placement->object`, moving the reference, while it makes sure that the file is the same. */
int pt_objects_load(struct pt_objects *objects, struct pt_placement *placement,
		    const struct pt_witness *witness);

/* Rises whenever something that gave -EAGAIN may now succeed. */
uint64_t pt_objects_progress(const struct pt_objects *objects);

/*
 * For any thread.
 */

/* The object with that ID, to which somebody must hold a reference. */
struct pt_object *pt_objects_at(const struct pt_objects *objects, uint32_t id);
struct pt_object *pt_object_ref(struct pt_object *object);
void pt_object_unref(struct pt_object *object); /* Accepts NULL. */

size_t pt_objects_bytes(const struct pt_objects *objects);

/* Changes the limit of the options, for the tables that are made from now on. */
void pt_objects_set_memory(struct pt_objects *objects, size_t memory_bytes);

/* Brings sampled JIT maps up to date, waiting a moment at most. Not for the reader. */
void pt_objects_settle(struct pt_objects *objects);

/* The offset at which the function that holds `offset` starts, by symbol or else by unwind entry.
 * Returns false if no function is known there. */
bool pt_object_function_start(struct pt_object *object, uint64_t offset, uint64_t *ret);

/* Appends the demangled name of the function that holds `offset`, or returns false. */
bool pt_object_function_name(struct pt_object *object, uint64_t offset, struct pt_buf *out);

/* When room is short, an object that is no longer mapped keeps only the functions that were looked
 * up, and those that this was called for. It costs nothing for a recording. */
void pt_object_keep_name(struct pt_object *object, uint64_t offset);

/* A JIT puts new code where old code was, and its names go when it ends. So this gives, for an
 * anonymous mapping, an object with the same offsets that keeps the function now at `offset`, if
 * any, and never learns another. With a reference, or NULL without memory. One thread only. */
struct pt_object *pt_object_freeze(struct pt_object *object, uint64_t offset);

/* The ELF virtual address of a file offset. Returns false if it is not known. */
bool pt_object_address(const struct pt_object *object, uint64_t offset, uint64_t *ret);

/* What the compiler formats need of an object's program headers. */
struct pt_object_extent {
	uint64_t first_load_address; /* Of the first PT_LOAD. */
	uint64_t first_code_address; /* Of the first executable one. */
	uint64_t code_bytes;
};

bool pt_object_extent(const struct pt_object *object, struct pt_object_extent *ret);

/* One function at an offset, innermost first. `file` is NULL and `line` 0 where unknown. */
struct pt_source_line {
	const char *function, *file;
	uint32_t line;
};

/* Gets the lines of `offsets[index]`, valid during the call: those of inlined functions, and last
 * that of the function they were inlined into. */
typedef int pt_lines_visitor(void *context, size_t index, const struct pt_source_line *lines,
			     size_t count);

/* Asks the indexer, and waits; not for the reader. Offsets with no debug information are skipped.
 * Returns 0, the visitor's failure, or -errno if the indexer could not answer. */
int pt_object_lines(struct pt_object *object, const uint64_t *offsets, size_t count,
		    pt_lines_visitor *visit, void *context);

/* The build ID of an ELF file that the user named, or -EINVAL. */
int pt_objects_identify(struct pt_objects *objects, const char *path, struct pt_build_id *ret,
			struct pt_error *err);
