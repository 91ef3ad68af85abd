/* A mapped file that somebody else may cut short. What is gone reads as zeroes, where it would
 * otherwise be a SIGBUS. To that end the first one takes over that signal for the process. */
#pragma once

#include <signal.h>

#include "base/util.h"

struct pt_mapped {
	uint8_t *data; /* NULL until it is open. */
	size_t size;
	int fd;
	volatile sig_atomic_t faulted;
};

/* `fd` stays the caller's, and its file is not empty. Returns 0 or -errno. */
int pt_mapped_open(struct pt_mapped *mapped, int fd);
void pt_mapped_clear(struct pt_mapped *mapped);

/* These enclose a thread's reading. The second returns whether what it read was the file's. */
void pt_mapped_enter(struct pt_mapped *mapped);
bool pt_mapped_leave(struct pt_mapped *mapped);
