/* What is to be profiled: a process, a unit or a command. */
#pragma once

#include <poll.h>

#include "softlbr/watch.h"

/* Start from PT_TARGET_NONE. */
struct pt_target {
	uint32_t pid;	    /* 0 for a unit. */
	int cgroup;	    /* A unit's folder. */
	struct pollfd news; /* Wakes when it may have ended. */
	int gate;	    /* Holds a command back from starting. */
	const char *command;
};

#define PT_TARGET_NONE ((struct pt_target){ .cgroup = -1, .news.fd = -1, .gate = -1 })

int pt_target_open_process(struct pt_target *target, uint32_t pid, struct pt_error *err);
int pt_target_open_unit(struct pt_target *target, const char *name, struct pt_error *err);
/* The command inherits our state as it is now, but waits for pt_target_start. */
int pt_target_open_command(struct pt_target *target, char *const *argv, bool stdout_is_taken,
			   struct pt_error *err);
void pt_target_clear(struct pt_target *target);

int pt_target_watch(const struct pt_target *target, struct pt_watch *watch, struct pt_error *err);
int pt_target_start(struct pt_target *target, struct pt_error *err);

/* Call on news. The status is a command's own, as a shell would give it, or else 0. */
bool pt_target_has_ended(const struct pt_target *target, int *ret_status);
