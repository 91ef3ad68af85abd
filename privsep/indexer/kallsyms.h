#pragma once

#include "privsep/indexer/draft.h"

/* Settles the draft's functions and regions from a file like /proc/kallsyms.
 * The kernel proper is the first region, unless `extras_only`; see pt_indexer_request for `anchor`.
 */
int pt_kallsyms_index(int fd, const char *anchor, bool extras_only, struct pt_draft *draft,
		      struct pt_error *err);
