/* Where a command's data goes. A file is opened at once, so that a wrong path costs no wait, but
 * keeps its contents until there is something to replace them. All zeroes is a closed one. */
#pragma once

#include "cli/command.h"
#include "cli/page.h"

struct pt_output {
	int fd;
	const char *path; /* NULL for standard output. */
	bool created, written;
	struct pt_page page; /* Suited to it. */
};

int pt_output_open(struct pt_output *output, const struct pt_options *options,
		   struct pt_error *err);
/* Bytes pass untouched, except that no control character reaches a terminal. */
int pt_output_write(struct pt_output *output, const struct pt_buf *data, struct pt_error *err);
/* Writes the page and empties it. */
int pt_output_write_page(struct pt_output *output, struct pt_error *err);
/* Removes a file that it made and never wrote. */
void pt_output_clear(struct pt_output *output);
