/* For the targets that make an index. */
#pragma once

#include "privsep/indexer/draft.h"
#include "tests/fuzz/fuzz.h"

/* Seals the draft, and checks that what the daemon would read keeps the index's promises. */
static inline void check_draft(struct pt_draft *draft)
{
	PT_AUTO_FD fd = pt_draft_seal(draft, SIZE_MAX, NULL);
	PT_SCOPED(pt_index) index = { 0 };
	uint64_t end = 0;

	require(fd >= 0 && pt_index_map(fd, SIZE_MAX, &index) == 0);
	for (size_t i = 0; i < pt_index_count(&index); i++) {
		struct pt_function function = pt_index_function(&index, i), found;
		PT_SCOPED(pt_buf) name = { 0 };

		require(function.start >= end);
		end = (uint64_t)function.start + function.size;
		require(pt_index_find(&index, end - 1, &found) && found.number == i);
		pt_index_name(&index, &function, &name);
		require(name.size <= PT_INDEX_MAX_NAME);
	}
}
