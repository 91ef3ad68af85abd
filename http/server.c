#include "http/server.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "base/text.h"

/* Past the limit, this many more connections are accepted, briefly, to be told so. */
#define SPARE_CONNECTIONS 32
#define SPARE_DEADLINE_S 1

struct pt_message {
	struct pt_server *server;
	struct pt_buf body;
	size_t refs;
};

struct pt_client {
	struct pt_server *server;
	struct bufferevent *socket;
	struct evhttp_connection *connection; /* NULL until it is adopted. */
	struct evhttp_request *request;	      /* NULL until it is whole. */
	struct event *alarm; /* Adopts it, and then ends it, outside evhttp's own calls. */
	struct pt_client_watcher *watcher;
	struct pt_message *unread;
	uint64_t unread_since_ns;
	bool spare, malformed;
};

struct client_entry {
	struct bufferevent *key;
	struct pt_client *client;
};

struct pt_server {
	struct pt_server_handlers handlers;
	struct evhttp *http;
	struct evconnlistener *listener; /* evhttp's to free. */
	bool started;
	PT_TABLE(struct client_entry) clients;
	size_t max_clients;
	size_t n_messages, unread_bytes;

	/* libevent cannot tell a client that has gone from one that has only finished sending. An
	 * epoll set that asks for no events reports just the first kind. */
	int hangups_fd;
	struct event *hangups;
};

int pt_http_status(int code)
{
	switch (code) {
	case -EINVAL:
		return PT_HTTP_BAD_REQUEST;
	case -ENOENT:
		return PT_HTTP_NOT_FOUND;
	case -EFBIG:
		return PT_HTTP_TOO_MUCH;
	case -ENOMEM:
		return PT_HTTP_UNAVAILABLE;
	default:
		return PT_HTTP_FAILED;
	}
}

void pt_add_error_line(struct pt_buf *out, const char *sentence)
{
	PT_SCOPED(pt_buf) text = { 0 };

	pt_text_add_utf8(&text, sentence);
	json_t *error = text.error ? NULL : json_pack("{ss}", "error", pt_buf_text(&text));
	PT_AUTO_FREE char *line = json_dumps(error, 0);
	json_decref(error);
	pt_buf_printf(out, "%s\n", line ? line : "{\"error\": \"out of memory\"}");
}

struct pt_message *pt_message_new(struct pt_server *server, struct pt_buf *body)
{
	struct pt_message *message = body->error ? NULL : malloc(sizeof(*message));
	if (!message)
		return NULL;

	*message = (struct pt_message){ .server = server, .body = *body, .refs = 1 };
	*body = (struct pt_buf){ 0 };
	server->n_messages++;
	server->unread_bytes += message->body.size;
	return message;
}

void pt_message_free(struct pt_message *message)
{
	if (!message || --message->refs)
		return;
	message->server->n_messages--;
	message->server->unread_bytes -= message->body.size;
	pt_buf_clear(&message->body);
	free(message);
}

static void update_listener(struct pt_server *server)
{
	if (!server->listener)
		return;
	if (server->started && server->clients.count < server->max_clients + SPARE_CONNECTIONS)
		evconnlistener_enable(server->listener);
	else
		evconnlistener_disable(server->listener);
}

static void tell_of_relief(const struct pt_server *server)
{
	if (server->handlers.relief)
		server->handlers.relief(server->handlers.context);
}

static void free_client(struct pt_client *client)
{
	struct pt_server *server = client->server;

	if (client->watcher)
		client->watcher->gone(client->watcher);
	pt_message_free(client->unread);
	event_free(client->alarm);
	pt_table_remove(&server->clients, pt_table_get(&server->clients, &client->socket));
	bufferevent_decref(client->socket);
	free(client);
	update_listener(server);
	tell_of_relief(server);
}

/* evhttp answers what it cannot parse by itself, in HTML. The alarm answers first, in JSON. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *info, void *context)
{
	struct pt_client *client = context;

	client->malformed = true;
	event_active(client->alarm, EV_TIMEOUT, 0);
}

static void on_close(struct evhttp_connection *connection, void *context)
{
	struct pt_client *client = context;

	/* After an error, evhttp leaves an unfinished request to us. */
	if (client->request && !evhttp_request_get_connection(client->request))
		evhttp_request_free(client->request);
	evbuffer_remove_cb(bufferevent_get_output(client->socket), on_output, client);
	epoll_ctl(client->server->hangups_fd, EPOLL_CTL_DEL, bufferevent_getfd(client->socket),
		  NULL);
	free_client(client);
}

/* Closes it soon, but never under its caller's feet. */
static void drop(struct pt_client *client)
{
	event_active(client->alarm, EV_TIMEOUT, 0);
}

static void on_hangups(int fd, short what, void *context)
{
	struct epoll_event hangups[64];

	int count = epoll_wait(fd, hangups, PT_COUNT(hangups), 0);
	for (int i = 0; i < count; i++)
		drop(hangups[i].data.ptr);
}

static bool is_unwelcome(const struct pt_client *client, struct pt_error *why)
{
	if (!client->server->started)
		return pt_fail(why, true, "%s is stopping", client->server->handlers.name);
	if (client->spare)
		return pt_fail(why, true,
			       "%s has reached its limit of %zu connections; try again later",
			       client->server->handlers.name, client->server->max_clients);
	return false;
}

/* Without a request, evhttp has no way to reply. The socket's buffer is empty, so this fits. */
static void refuse_unasked(struct pt_client *client)
{
	PT_SCOPED(pt_buf) body = { 0 }, reply = { 0 };
	int status = PT_HTTP_TIMEOUT;
	struct pt_error err;

	if (client->malformed) {
		status = PT_HTTP_BAD_REQUEST;
		pt_error_set(&err, "expected an HTTP GET request of at most %zu KiB, with no body",
			     PT_MAX_REQUEST_BYTES / PT_KIB);
	} else if (is_unwelcome(client, &err)) {
		status = PT_HTTP_UNAVAILABLE;
	} else {
		pt_error_set(&err, "the request was not complete within %d seconds",
			     PT_REQUEST_DEADLINE_S);
	}
	pt_add_error_line(&body, err.message);
	pt_buf_printf(&reply,
		      "HTTP/1.1 %d Refused\r\nContent-Type: application/json\r\n"
		      "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
		      status, body.size, pt_buf_text(&body));
	send(bufferevent_getfd(client->socket), pt_buf_text(&reply), reply.size, MSG_NOSIGNAL);
}

/* evhttp shows a connection only with its first request: too late to count it or to set a deadline.
 * But it is the argument of the socket's callbacks, as soon as on_accept has returned. */
static void adopt(struct pt_client *client)
{
	struct timeval deadline = { client->spare ? SPARE_DEADLINE_S : PT_REQUEST_DEADLINE_S };
	struct epoll_event hangup = { .events = client->server->handlers.tcp ? EPOLLRDHUP : 0,
				      .data.ptr = client };
	void *connection;

	bufferevent_getcb(client->socket, NULL, NULL, NULL, &connection);
	if (!connection) {
		free_client(client);
		return;
	}
	client->connection = connection;
	evhttp_connection_set_closecb(connection, on_close, client);
	if (epoll_ctl(client->server->hangups_fd, EPOLL_CTL_ADD, bufferevent_getfd(client->socket),
		      &hangup) < 0 ||
	    !evbuffer_add_cb(bufferevent_get_output(client->socket), on_output, client) ||
	    evtimer_add(client->alarm, &deadline) < 0 || !client->server->started)
		drop(client);
}

static void on_alarm(int fd, short what, void *context)
{
	struct pt_client *client = context;

	if (!client->connection) {
		adopt(client);
		return;
	}
	if (!client->request)
		refuse_unasked(client);
	evhttp_connection_free(client->connection);
}

/* Without memory, evhttp carries on with a socket that we do not know; on_request turns it away. */
static struct bufferevent *on_accept(struct event_base *base, void *context)
{
	struct pt_server *server = context;

	PT_AUTO_FREE struct pt_client *client = calloc(1, sizeof(*client));
	if (!client || !(client->alarm = evtimer_new(base, on_alarm, client)))
		return NULL;

	client->socket = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	struct client_entry *entry =
		client->socket ? pt_table_put(&server->clients, &client->socket) : NULL;
	if (!entry) {
		event_free(client->alarm);
		return client->socket;
	}
	bufferevent_incref(client->socket);
	bufferevent_set_max_single_write(client->socket, PT_MIB);

	client->server = server;
	client->spare = server->clients.count > server->max_clients;
	entry->client = client;
	update_listener(server);
	event_active(client->alarm, EV_TIMEOUT, 0);
	return PT_MOVE(client)->socket;
}

static void on_accept_retry(int fd, short what, void *listener)
{
	evconnlistener_enable(listener);
}

/* The listener would spin: the connection that it cannot take stays ready. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
	static const struct timeval pause = { .tv_usec = 100000 };

	pt_log(LOG_WARNING, "cannot accept a connection: %m");
	if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_accept_retry,
			    listener, &pause) == 0)
		evconnlistener_disable(listener);
}

void pt_client_add_header(struct pt_client *client, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(client->request), name, value);
}

/* Whatever else the client sends must stay in the kernel, and the end of its sending must not end
 * the reply. evhttp turns reading on with every write, but cannot pass a watermark that is reached.
 */
static void stop_reading(struct bufferevent *socket)
{
	bufferevent_disable(socket, EV_READ);
	evbuffer_prepend(bufferevent_get_input(socket), "", 1);
	bufferevent_setwatermark(socket, EV_READ, 0, 1);
}

/* evhttp frees the request next, and then closes the connection. */
static void on_complete(struct evhttp_request *http, void *context)
{
	struct pt_client *client = context;

	client->request = NULL;
}

static void on_request(struct evhttp_request *http, void *context)
{
	struct pt_server *server = context;
	struct evhttp_connection *connection = evhttp_request_get_connection(http);
	struct bufferevent *socket = evhttp_connection_get_bufferevent(connection);
	struct client_entry *entry = pt_table_get(&server->clients, &socket);
	struct pt_error why;

	if (!entry) {
		evhttp_send_error(http, PT_HTTP_UNAVAILABLE, NULL);
		return;
	}

	struct pt_client *client = entry->client;
	client->request = http;
	evhttp_request_set_on_complete_cb(http, on_complete, client);
	evtimer_del(client->alarm);
	evbuffer_remove_cb(bufferevent_get_output(socket), on_output, client);
	stop_reading(socket);
	pt_client_add_header(client, "Connection", "close");

	if (is_unwelcome(client, &why)) {
		pt_client_fail(client, PT_HTTP_UNAVAILABLE, "%s", why.message);
	} else if (evhttp_request_get_command(http) != EVHTTP_REQ_GET) {
		pt_client_add_header(client, "Allow", "GET");
		pt_client_fail(client, PT_HTTP_BAD_METHOD, "the API is read-only; use GET");
	} else {
		const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(http);
		struct evkeyvalq *headers = evhttp_request_get_input_headers(http);
		struct pt_http_request request = {
			.path = evhttp_uri_get_path(uri) ?: "",
			.query = evhttp_uri_get_query(uri) ?: "",
			.accept = evhttp_find_header(headers, "Accept"),
			.last_event_id = evhttp_find_header(headers, "Last-Event-ID"),
			.host = evhttp_find_header(headers, "Host"),
			.authorization = evhttp_find_header(headers, "Authorization"),
		};
		server->handlers.request(server->handlers.context, client, &request);
	}
}

/* Half of the descriptors are kept for the program's own use: events, or sockets onward. */
static size_t connection_limit(void)
{
	struct rlimit files = { .rlim_cur = RLIM_INFINITY };

	getrlimit(RLIMIT_NOFILE, &files);
	return pt_min(PT_MAX_CONNECTIONS, files.rlim_cur / 2);
}

PT_DEFINE_AUTO(pt_server);

int pt_server_new(struct event_base *base, int listen_fd, const struct pt_server_handlers *handlers,
		  struct pt_server **ret, struct pt_error *err)
{
	const unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_DISABLED;
	PT_AUTO_FD fd = listen_fd;

	PT_AUTO(pt_server) server = calloc(1, sizeof(*server));
	if (!server)
		return pt_fail_memory(err);
	server->handlers = *handlers;
	server->max_clients = connection_limit();
	server->hangups_fd = epoll_create1(EPOLL_CLOEXEC);
	if (server->hangups_fd < 0)
		return pt_fail(err, pt_errno(), "cannot make an epoll set: %m");

	server->hangups =
		event_new(base, server->hangups_fd, EV_READ | EV_PERSIST, on_hangups, NULL);
	server->http = evhttp_new(base);
	if (!server->hangups || !server->http || event_add(server->hangups, NULL) < 0)
		return pt_fail_memory(err);
	evhttp_set_max_headers_size(server->http, PT_MAX_REQUEST_BYTES);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_allowed_methods(server->http, UINT16_MAX); /* To refuse them in our own words. */
	evhttp_set_bevcb(server->http, on_accept, server);
	evhttp_set_gencb(server->http, on_request, server);

	struct evconnlistener *listener = evconnlistener_new(base, NULL, NULL, flags, 0, fd);
	if (!listener)
		return pt_fail_memory(err);
	fd = -1;
	if (!evhttp_bind_listener(server->http, listener)) {
		evconnlistener_free(listener);
		return pt_fail_memory(err);
	}
	evconnlistener_set_error_cb(listener, on_accept_error);
	server->listener = listener;
	*ret = PT_MOVE(server);
	return 0;
}

void pt_server_free(struct pt_server *server)
{
	if (!server)
		return;
	server->listener = NULL;
	if (server->http)
		evhttp_free(server->http);
	while (server->clients.count) /* Those not yet adopted. */
		free_client(server->clients.items[0].client);
	pt_table_clear(&server->clients);
	if (server->hangups)
		event_free(server->hangups);
	pt_close(&server->hangups_fd);
	free(server);
}

void pt_server_start(struct pt_server *server)
{
	server->started = true;
	update_listener(server);
}

void pt_server_stop(struct pt_server *server)
{
	server->started = false;
	update_listener(server);
	pt_for_each(entry, &server->clients)
		if (!entry->client->request)
			drop(entry->client);
}

size_t pt_server_clients(const struct pt_server *server)
{
	return server->clients.count;
}

size_t pt_server_unread_bytes(const struct pt_server *server)
{
	return server->unread_bytes;
}

void pt_server_make_room(struct pt_server *server, size_t target_bytes)
{
	uint64_t now_ns = pt_now_ns();

	if (server->unread_bytes <= target_bytes)
		return;
	pt_for_each(entry, &server->clients) {
		struct pt_client *client = entry->client;

		if (client->unread &&
		    client->unread->body.size > target_bytes / server->n_messages &&
		    now_ns - client->unread_since_ns > PT_UNREAD_PATIENCE_S * PT_NS_PER_S) {
			pt_log(LOG_NOTICE,
			       "dropped a client that left a reply of %zu bytes unread while "
			       "others "
			       "waited for the memory",
			       client->unread->body.size);
			drop(client);
		}
	}
}

void pt_client_watch(struct pt_client *client, struct pt_client_watcher *watcher)
{
	client->watcher = watcher;
}

/* To end a chunk, libevent allocates a block as large as the last one. So the last is one byte. */
static int add_reference(struct evbuffer *output, const struct pt_buf *body)
{
	if (!body->size)
		return 0;
	if (body->size > 1 &&
	    evbuffer_add_reference(output, body->data, body->size - 1, NULL, NULL) < 0)
		return -1;
	return evbuffer_add_reference(output, body->data + body->size - 1, 1, NULL, NULL);
}

/* Makes the message the request's next output, by reference. */
static struct evbuffer *attach(struct pt_client *client, struct pt_message *message)
{
	struct evbuffer *output = evhttp_request_get_output_buffer(client->request);

	if (!message || add_reference(output, &message->body) < 0) {
		drop(client);
		return NULL;
	}
	message->refs++;
	client->unread = message;
	client->unread_since_ns = pt_now_ns();
	return output;
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
	struct pt_client *client = context;

	if (!client->unread)
		return;
	pt_message_free(PT_MOVE(client->unread));
	tell_of_relief(client->server);
	if (client->watcher)
		client->watcher->drained(client->watcher);
}

/* evhttp knows the others. */
static const char *reason_of(int status)
{
	return status == PT_HTTP_TOO_MUCH ? "Unprocessable Content" : NULL;
}

void pt_client_start_stream(struct pt_client *client, int status, const char *content_type)
{
	pt_client_add_header(client, "Content-Type", content_type);
	pt_client_add_header(client, "Cache-Control", "no-store");
	evhttp_send_reply_start(client->request, status, reason_of(status));
}

void pt_client_send(struct pt_client *client, struct pt_message *message)
{
	struct evbuffer *output = attach(client, message);

	if (output)
		evhttp_send_reply_chunk_with_cb(client->request, output, on_drained, client);
}

void pt_client_end_stream(struct pt_client *client)
{
	client->watcher = NULL;
	evhttp_send_reply_end(client->request);
}

void pt_client_cut_stream(struct pt_client *client)
{
	client->watcher = NULL;
	drop(client);
}

static void send_whole(struct pt_client *client, int status, const char *content_type,
		       struct pt_message *message)
{
	client->watcher = NULL;
	pt_client_add_header(client, "Content-Type", content_type);
	if (attach(client, message))
		evhttp_send_reply(client->request, status, reason_of(status), NULL);
}

void pt_client_reply(struct pt_client *client, const struct pt_reply *reply,
		     struct pt_message *message)
{
	for (size_t i = 0; i < reply->n_warnings; i++)
		pt_client_add_header(client, "Perftap-Warning", reply->warnings[i].message);
	send_whole(client, PT_HTTP_OK, reply->content_type, message);
}

void pt_client_fail(struct pt_client *client, int status, const char *format, ...)
{
	PT_SCOPED(pt_buf) body = { 0 };
	struct pt_error err;
	va_list args;

	va_start(args, format);
	vsnprintf(err.message, sizeof(err.message), format, args);
	va_end(args);
	pt_add_error_line(&body, err.message);

	PT_AUTO(pt_message) message = pt_message_new(client->server, &body);
	send_whole(client, status, "application/json", message);
}
