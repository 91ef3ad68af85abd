/* Passes one request to the daemon, and its reply back. It holds a single read's worth at a time,
 * so a slow client slows the daemon's sending, as it would on the daemon's own socket. */
#pragma once

#include "http/server.h"

struct pt_upstream {
	struct event_base *base;
	struct pt_server *server;
	const char *socket_path;
};

/* Answers the client, whatever happens. `target` is an encoded path and query. */
void pt_relay_start(const struct pt_upstream *upstream, struct pt_client *client,
		    const char *target, const struct pt_http_request *request);
