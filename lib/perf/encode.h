/* The decoder's inverse. Each appends one record; a failure sticks to `out`. */
#pragma once

#include "base/buf.h"
#include "perf/record.h"

void pt_sample_encode(const struct pt_layout *layout, const struct pt_sample *sample,
		      struct pt_buf *out);
void pt_sideband_encode(const struct pt_layout *layout, const struct pt_sideband *sideband,
			struct pt_buf *out);
