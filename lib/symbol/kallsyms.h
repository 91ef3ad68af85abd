/* Gets the kernel's tables. All of this waits. */
#pragma once

#include "symbol/registry.h"

/* The running kernel's build ID; empty if it has none. */
struct pt_build_id pt_kallsyms_build_id(void);

/* A value that changes when a module is loaded or unloaded. */
uint64_t pt_kallsyms_modules_hash(struct pt_objects *objects);

/* Returns tables, which may hold only a problem, or NULL if there is nothing to read. */
struct pt_tables *pt_kallsyms_read_live(struct pt_objects *objects, enum pt_indexer_task task);

/* Gives such tables in `*ret`, which must be NULL, or returns -errno. `anchor` is the symbol that
 * was at `address` in the recorded kernel. */
int pt_kallsyms_read_recorded(struct pt_objects *objects, const struct pt_build_id *id,
			      const char *anchor, uint64_t address, struct pt_tables **ret);

/* The kernel proper among the regions, or NULL. */
const struct pt_index_region *pt_kallsyms_core(const struct pt_tables *tables);
