/* HTTP connections, on the loop's thread. Each carries one request. The server bounds their number,
 * their requests and their unread replies; it knows nothing of what they ask. */
#pragma once

#include <event2/event.h>

#include "export/reply.h"

#define PT_MAX_CONNECTIONS 10240
#define PT_MAX_REQUEST_BYTES (16 * PT_KIB)
#define PT_REQUEST_DEADLINE_S 10 /* From connecting to the request's last byte. */
#define PT_UNREAD_PATIENCE_S 5	 /* For a client whose unread reply is in others' way. */

enum {
	PT_HTTP_OK = 200,
	PT_HTTP_BAD_REQUEST = 400,
	PT_HTTP_UNAUTHORIZED = 401,
	PT_HTTP_FORBIDDEN = 403,
	PT_HTTP_NOT_FOUND = 404,
	PT_HTTP_BAD_METHOD = 405,
	PT_HTTP_TIMEOUT = 408,
	PT_HTTP_TOO_MUCH = 422,
	PT_HTTP_FAILED = 500,
	PT_HTTP_BAD_GATEWAY = 502,
	PT_HTTP_UNAVAILABLE = 503,
};

struct pt_server;
struct pt_client;

/* Valid only during the call. `path` and `query` are still percent-encoded. */
struct pt_http_request {
	const char *path, *query;
	const char *accept, *last_event_id, *host, *authorization; /* NULL if absent. */
};

struct pt_server_handlers {
	/* The client awaits pt_client_reply, pt_client_fail or pt_client_start_stream. */
	void (*request)(void *context, struct pt_client *client,
			const struct pt_http_request *request);
	/* There are fewer clients or fewer unread bytes than before. May be NULL. */
	void (*relief)(void *context);
	void *context;
	const char *name; /* Of the program, for its refusals. */
	bool tcp;	  /* There, a client that has finished sending counts as gone. */
};

/* Takes over `listen_fd`, also on failure. It accepts nobody until it is started. */
int pt_server_new(struct event_base *base, int listen_fd, const struct pt_server_handlers *handlers,
		  struct pt_server **ret, struct pt_error *err);
void pt_server_free(struct pt_server *server);

void pt_server_start(struct pt_server *server);
/* Accepts nobody more, and drops those who have yet to ask. */
void pt_server_stop(struct pt_server *server);
size_t pt_server_clients(const struct pt_server *server);

/* The size of the messages that some client has yet to read, each counted once. */
size_t pt_server_unread_bytes(const struct pt_server *server);
/* Drops clients that have long sat on more than their share of `target_bytes`. */
void pt_server_make_room(struct pt_server *server, size_t target_bytes);

/* Bytes that any number of clients send without a copy. */
struct pt_message;

/* Takes the contents of `body`. Returns NULL without memory; sending that drops the client. */
struct pt_message *pt_message_new(struct pt_server *server, struct pt_buf *body);
void pt_message_free(struct pt_message *message); /* Clients keep it as long as they need it. */
PT_DEFINE_AUTO(pt_message);

/* Whoever keeps a client past the request handler must watch it. No function of a client calls
 * these before it returns. */
struct pt_client_watcher {
	void (*drained)(struct pt_client_watcher *watcher); /* All that was sent is written. */
	void (*gone)(struct pt_client_watcher *watcher);    /* The client is no longer valid. */
};

void pt_client_watch(struct pt_client *client, struct pt_client_watcher *watcher);

/* For the reply to come. */
void pt_client_add_header(struct pt_client *client, const char *name, const char *value);

/* Sends the head of a reply that comes in parts, and then one part each time it has drained. */
void pt_client_start_stream(struct pt_client *client, int status, const char *content_type);
void pt_client_send(struct pt_client *client, struct pt_message *message);

/* Each of these is the last use of a client, and ends the watch. `reply` gives only the headers. */
void pt_client_reply(struct pt_client *client, const struct pt_reply *reply,
		     struct pt_message *message);
void pt_client_fail(struct pt_client *client, int status, const char *format, ...) PT_PRINTF(3, 4);
void pt_client_end_stream(struct pt_client *client);
void pt_client_cut_stream(struct pt_client *client); /* So that it cannot pass for whole. */

/* The status for a failure of lib/: -EINVAL is 400, and so on. */
int pt_http_status(int code);

/* Appends {"error": sentence} and a newline. */
void pt_add_error_line(struct pt_buf *out, const char *sentence);
