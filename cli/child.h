/* The command to profile. It waits before its exec, so that its events can be opened first. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pt_child {
	pid_t pid; /* 0 before the fork, and once it is reaped. */
	int gate;
	int status; /* As a shell would give it. */
};

/* Call before any thread is started or any signal blocked. */
int pt_child_fork(struct pt_child *child, char **argv, bool keep_stdout, struct pt_error *err);
/* Lets it exec. If that fails, so does this, with -ECHILD. */
int pt_child_release(struct pt_child *child, const char *name, struct pt_error *err);
/* Returns whether it has ended, without waiting. */
bool pt_child_reap(struct pt_child *child);
/* One that was never released exits; one that runs is waited for. */
void pt_child_clear(struct pt_child *child);
