/* Starts perftap's other programs, from beside the running one or from its libexec folder. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define PT_SPAWN_FIRST_FD 3

/* Runs the program named `argv[0]`. It gets `fds` as its descriptors from PT_SPAWN_FIRST_FD up,
 * standard error, /dev/null for input and output, and no others. It starts with no signal blocked
 * and in a process group of its own, so that Ctrl-C reaches only its parent. The caller reaps it.
 */
int pt_spawn(const char *const *argv, const int *fds, size_t n_fds, pid_t *ret,
	     struct pt_error *err);
