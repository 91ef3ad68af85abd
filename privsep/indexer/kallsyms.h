#pragma once

#include "privsep/indexer/draft.h"

/* Settles the draft's functions and regions from the text of /proc/kallsyms, which it changes.
 * The kernel proper is the first region, unless `extras_only`; see pt_indexer_request for `anchor`.
 */
int pt_kallsyms_index(char *text, const char *anchor, bool extras_only, struct pt_draft *draft,
		      struct pt_error *err);
