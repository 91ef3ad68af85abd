/* The way to the opener: the one process that holds capabilities. It reads the config itself and
 * serves only what that calls for. One thread at a time may use this handle. */
#pragma once

#include <sys/types.h>

#include "config/config.h"

struct pt_opener;

/* Starts the opener, which loads the config; call it before any thread. `pid` is as for
 * pt_plan_new. A wrong config is -EINVAL. */
int pt_opener_new(const struct pt_config_origin *origin, pid_t pid, struct pt_opener **ret,
		  struct pt_error *err);
void pt_opener_free(struct pt_opener *opener);
PT_DEFINE_AUTO(pt_opener);

/* The config in force; valid until the next reload. */
const struct pt_config *pt_opener_config(const struct pt_opener *opener);

/* The socket for the requests of opener/files.h. It stays the opener's, and is independent of the
 * rest of the handle, so another thread may use it. */
int pt_opener_files_socket(const struct pt_opener *opener);

/* Raises this process's limits on descriptors and locked memory as far as it may, then gives up
 * every capability for good. Call it after pt_opener_new and before any thread. */
int pt_drop_privileges(struct pt_error *err);
