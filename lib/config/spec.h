/* Builds one event's spec, key by key or from the text after -e. Failures are -EINVAL. */
#pragma once

#include "config/config.h"

#define PT_NAME_MAX_LENGTH 40

struct pt_spec_draft {
	struct pt_spec *spec;
	uint32_t given; /* A bit for each key. */
};

void pt_spec_begin(struct pt_spec_draft *draft, struct pt_spec *spec);
int pt_spec_set(struct pt_spec_draft *draft, const char *key, const char *value,
		struct pt_error *err);
/* Checks the keys against each other, and fills in the defaults. */
int pt_spec_finish(struct pt_spec_draft *draft, enum pt_purpose purpose, struct pt_error *err);

/* Reads SOURCE or SOURCE/KEY=VALUE,.../, perhaps followed by perf's modifiers u, k and h. */
int pt_spec_parse(const char *text, enum pt_purpose purpose, struct pt_spec *ret,
		  struct pt_error *err);

/* Whether two events of one config can run side by side. */
int pt_spec_check_pair(const struct pt_spec *earlier, const struct pt_spec *later,
		       struct pt_error *err);
