/* Finds where a uprobe goes, and gives up on a file system that hangs. */
#pragma once

#include "base/error.h"

struct pt_probe {
	int file; /* O_PATH, so that every CPU probes the file whose symbols were read; or -1. */
	uint64_t offset;
	uint64_t device, inode, written_wall_ns;
};

/* `name` is a function or a file offset. The caller closes `ret->file`. Returns 0, -ENOENT if there
 * is no such file or function, -ETIMEDOUT, or another -errno. */
int pt_probe_find(const char *path, const char *name, struct pt_probe *ret, struct pt_error *err);

static inline bool pt_probe_equal(const struct pt_probe *a, const struct pt_probe *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       a->written_wall_ns == b->written_wall_ns;
}
