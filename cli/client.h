/* One GET request to the daemon. libevent 2.1 has no HTTP client for Unix sockets, so this reads
 * the response itself. It fits any loop: call pt_request_read whenever `fd` is readable. */
#pragma once

#include "export/reply.h"

/* Start from all zeroes. */
struct pt_response {
	int status;	       /* 0 until all the headers have come. */
	struct pt_reply reply; /* The body so far, without chunk framing. A reader may drain it. */

	enum {
		PT_RESPONSE_STATUS,
		PT_RESPONSE_HEADERS,
		PT_RESPONSE_CHUNK_SIZE,
		PT_RESPONSE_BODY,
		PT_RESPONSE_DONE,
	} state;
	int announced_status;
	bool chunked;
	uint64_t left; /* Of the body or the chunk; UINT64_MAX if it lasts until the close. */
	struct pt_buf line;
	char content_type[128];
};

/* Takes the next bytes. Returns 1 while more are due, 0 at the end, -EPROTO or -ENOMEM. */
int pt_response_feed(struct pt_response *response, const char *data, size_t size);
void pt_response_clear(struct pt_response *response);

struct pt_request {
	int fd;
	struct pt_response response;
};

/* Returns a blocking socket, or -errno with the cause and the cure. */
int pt_client_connect(const char *socket_path, struct pt_error *err);

/* `target` is an encoded path and query. `accept` may be NULL. */
int pt_request_new(const char *socket_path, const char *target, const char *accept,
		   struct pt_request **ret, struct pt_error *err);
void pt_request_free(struct pt_request *request);
PT_DEFINE_AUTO(pt_request);

/* Reads once, waiting if nothing has come. Returns 1 while more is due, 0 at the end, or -errno:
 * -ECONNRESET if the daemon went away first. */
int pt_request_read(struct pt_request *request, struct pt_error *err);

/* For a whole response: 0 if it is a success, else the daemon's sentence and -EINVAL for status
 * 400, -EAGAIN for 503, or -EREMOTEIO. */
int pt_request_check(const struct pt_request *request, struct pt_error *err);
