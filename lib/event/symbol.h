/* Finds where a uprobe goes. The file may be a stranger's and the caller is privileged, so this
 * reads only the section headers and the symbol tables, into memory of its own. */
#pragma once

#include "base/error.h"

/* The file offset of the function `name` in the 64-bit ELF file `fd`. Returns 0, -ENOENT if there
 * is no one such function, or another -errno. */
int pt_function_offset(int fd, const char *name, uint64_t *ret, struct pt_error *err);
