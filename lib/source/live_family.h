/* The threads of a command and its children, as its own sideband tells of them. It sifts the
 * samples of an event that can only be opened on the whole machine. All zeroes is an empty one. */
#pragma once

#include "base/table.h"
#include "perf/record.h"

struct pt_family {
	PT_TABLE(struct pt_relative) threads;
};

/* Records may come in any order. Returns 0 or -ENOMEM. */
int pt_family_observe(struct pt_family *family, const struct pt_sideband *sideband);
bool pt_family_took(const struct pt_family *family, const struct pt_sample *sample);
void pt_family_clear(struct pt_family *family);
