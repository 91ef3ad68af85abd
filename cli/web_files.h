/* The files of cli/web, which web_files.sh compiles into the program. */
#pragma once

#include <stddef.h>

struct pt_web_file {
	const char *name;
	size_t size;
	const unsigned char *data;
};

extern const struct pt_web_file pt_web_files[]; /* Ends with a NULL name. */
