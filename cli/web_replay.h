/* A perftapd of our own, which serves one recording on a socket that only this user can reach. */
#pragma once

#include <sys/types.h>

#include "cli/keys.h"

/* Start from all zeroes. */
struct pt_private_daemon {
	char *folder, *socket_path;
	pid_t pid;    /* 0 before the start, and once it is reaped. */
	int lifeline; /* While `pid` is set. Closing it, by any means, stops the daemon. */
};

/* `options` give input, symbols and memory. */
int pt_private_daemon_start(struct pt_private_daemon *daemon, const struct pt_keys *options,
			    struct pt_error *err);
/* Returns whether it has ended, without waiting. It says why by itself. */
bool pt_private_daemon_reap(struct pt_private_daemon *daemon);
/* Stops it, waits for it and removes the folder. */
void pt_private_daemon_clear(struct pt_private_daemon *daemon);
