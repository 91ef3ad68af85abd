/* Turns an ELF file's call frame information into the flat table of symbol/cfi.h.
 * `debug` is the file's separate debug file, or NULL. Damaged entries are left out. */
#pragma once

#include <libelf.h>

#include "base/buf.h"

/* Appends the table to `out`, whose size must be a multiple of 8, and is so afterwards. Appends
 * nothing for an architecture that perftap cannot unwind. Returns 0 or -errno. */
int pt_cfi_compile(Elf *elf, Elf *debug, struct pt_buf *out);

/* Gets a function's virtual address and size. */
typedef int pt_cfi_function_visitor(void *context, uint64_t address, uint64_t size);

/* Visits each function that has an unwind entry, in no order and perhaps twice, on any
 * architecture. Returns 0, -ENOMEM or the visitor's failure. */
int pt_cfi_functions(Elf *elf, Elf *debug, pt_cfi_function_visitor *visit, void *context);
