#include "cli/web_relay.h"

#include <sys/socket.h>

#include "cli/client.h"

struct relay {
	struct pt_client_watcher watcher;
	struct pt_server *server;
	struct pt_client *client;
	struct pt_request request;
	struct event *readable; /* Not pending while the client has bytes to take. */
	bool started;		/* The client has the head of the reply. */
};

static void relay_free(struct relay *relay)
{
	if (!relay)
		return;
	if (relay->readable)
		event_free(relay->readable);
	pt_close(&relay->request.fd);
	pt_response_clear(&relay->request.response);
	free(relay);
}

static void on_gone(struct pt_client_watcher *watcher)
{
	relay_free(pt_container_of(watcher, struct relay, watcher));
}

static void give_up(struct relay *relay, const struct pt_error *why)
{
	if (relay->started)
		pt_client_cut_stream(relay->client);
	else
		pt_client_fail(relay->client, PT_HTTP_BAD_GATEWAY, "%s", why->message);
	relay_free(relay);
}

static void await_more(struct pt_client_watcher *watcher)
{
	struct relay *relay = pt_container_of(watcher, struct relay, watcher);

	if (event_add(relay->readable, NULL) < 0)
		give_up(relay, &(struct pt_error){ "out of memory" });
}

static void pass_head(struct relay *relay)
{
	const struct pt_response *response = &relay->request.response;

	for (size_t i = 0; i < response->reply.n_warnings; i++)
		pt_client_add_header(relay->client, "Perftap-Warning",
				     response->reply.warnings[i].message);
	pt_client_start_stream(relay->client, response->status, response->content_type);
	relay->started = true;
}

static void on_readable(int fd, short what, void *context)
{
	struct relay *relay = context;
	struct pt_buf *body = &relay->request.response.reply.body;
	struct pt_error err;

	int more = pt_request_read(&relay->request, &err);
	if (more < 0) {
		give_up(relay, &err);
		return;
	}
	if (relay->request.response.status && !relay->started)
		pass_head(relay);

	bool sending = body->size;
	if (sending) {
		PT_AUTO(pt_message) message = pt_message_new(relay->server, body);
		if (!message) {
			give_up(relay, &(struct pt_error){ "out of memory" });
			return;
		}
		pt_client_send(relay->client, message);
	}
	if (!more) {
		pt_client_end_stream(relay->client);
		relay_free(relay);
	} else if (!sending) {
		await_more(&relay->watcher);
	}
}

/* Only the headers that the daemon reads go on, and so never the token. */
static int ask(int fd, const char *target, const struct pt_http_request *request,
	       struct pt_error *err)
{
	PT_SCOPED(pt_buf) text = { 0 };

	pt_buf_printf(&text, "GET %s HTTP/1.1\r\nHost: localhost\r\n", target);
	if (request->accept)
		pt_buf_printf(&text, "Accept: %s\r\n", request->accept);
	if (request->last_event_id)
		pt_buf_printf(&text, "Last-Event-ID: %s\r\n", request->last_event_id);
	pt_buf_add_text(&text, "\r\n");
	if (text.error)
		return pt_fail_memory(err);

	/* It fits an empty socket. If the daemon has hung up, the read tells why. */
	send(fd, text.data, text.size, MSG_NOSIGNAL);
	return 0;
}

void pt_relay_start(const struct pt_upstream *upstream, struct pt_client *client,
		    const char *target, const struct pt_http_request *request)
{
	struct pt_error err;

	struct relay *relay = calloc(1, sizeof(*relay));
	if (!relay) {
		pt_client_fail(client, PT_HTTP_UNAVAILABLE, "out of memory");
		return;
	}
	relay->watcher = (struct pt_client_watcher){ .drained = await_more, .gone = on_gone };
	relay->server = upstream->server;
	relay->client = client;

	int fd = relay->request.fd = pt_client_connect(upstream->socket_path, &err);
	int r = fd < 0 ? fd : ask(fd, target, request, &err);
	if (r >= 0)
		relay->readable = event_new(upstream->base, fd, EV_READ, on_readable, relay);
	if (r >= 0 && !relay->readable)
		r = pt_fail_memory(&err);
	if (r < 0) {
		give_up(relay, &err);
		return;
	}
	pt_client_watch(client, &relay->watcher);
	await_more(&relay->watcher);
}
