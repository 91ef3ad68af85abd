/* How the file service finds a file and makes sure of it. All of it may hang on a file system. */
#pragma once

#include "opener/files.h"

/* Returns a descriptor or -errno. */
int pt_find_file(const struct pt_file_request *request, struct pt_file_facts *facts);

/* Fills in the facts of an ELF file. Returns 0, -ENOEXEC, or -ESTALE if it does not fit `claim`,
 * which may be NULL. */
int pt_find_check(int fd, const struct pt_file_claim *claim, struct pt_file_facts *facts);
