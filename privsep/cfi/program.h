/* Runs a function's call frame program once, from start to end. libdw would run it again for each
 * row, which takes seconds for a large program. */
#pragma once

#include "privsep/cfi/entries.h"
#include "symbol/cfi.h"

/* `rule` holds from `offset` bytes into the function until the next call. Offsets never fall. */
typedef void pt_cfi_row_visitor(void *context, uint64_t offset, const struct pt_cfi_rule *rule);

/* Equal rules are equal as bytes. From a damaged instruction on, the rule is PT_CFI_OPAQUE. */
void pt_cfi_run(const struct pt_cfi_entry *entry, const struct pt_cfi_registers *registers,
		pt_cfi_row_visitor *visit, void *context);
