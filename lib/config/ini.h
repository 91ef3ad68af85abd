/* An INI file as a series of sections and keys, each with its line. */
#pragma once

#include "base/error.h"

/* `key` is NULL at the start of a section. Returns 0, or -errno with `err` filled. */
typedef int pt_ini_visitor(void *context, unsigned line, const char *section, const char *key,
			   const char *value, struct pt_error *err);

/* Stops at the first failure, and sets `*ret_line` to where it was. A section's name is cut at 49
 * bytes. */
int pt_ini_parse(const char *text, size_t size, pt_ini_visitor *visit, void *context,
		 unsigned *ret_line, struct pt_error *err);
