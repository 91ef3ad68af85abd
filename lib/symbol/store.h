/* Where a recording's files are found: the paths that the user gave, the recorded path, and perf's
 * build-ID cache. A file counts only if it is the one that ran. Any thread may use a store. */
#pragma once

#include "opener/files.h"
#include "symbol/object.h"

struct pt_store;

int pt_store_new(const struct pt_objects_options *options, struct pt_store **ret,
		 struct pt_error *err);
void pt_store_free(struct pt_store *store);
PT_DEFINE_AUTO(pt_store);

/* Whether the recording names this host and this kernel release. */
bool pt_store_is_here(const struct pt_store *store);

/* Changes the request's path to where it was found. */
int pt_store_open_binary(const struct pt_store *store, struct pt_file_request *request,
			 struct pt_file *ret);
int pt_store_open_debug(const struct pt_store *store, const struct pt_file_request *request,
			const struct pt_file_facts *binary, struct pt_file *ret);

/* perf's copy of that kernel's kallsyms. Returns a descriptor or -errno. */
int pt_store_open_kallsyms(const struct pt_store *store, const struct pt_build_id *id);

/* A process's JIT map. Returns a descriptor or -errno. */
int pt_store_open_jit_map(const struct pt_store *store, uint32_t pid);
