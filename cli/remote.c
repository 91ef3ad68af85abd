/* The backend that asks the daemon. */
#include <poll.h>

#include "cli/backend.h"
#include "cli/client.h"

#define PATIENCE_MS 250 /* Before input may cancel a question. */

struct remote {
	struct pt_backend backend;
	const char *socket_path;
};

static bool is_cancelled(int fd, int cancel_fd)
{
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
				{ .fd = cancel_fd, .events = POLLIN } };

	if (cancel_fd < 0 || poll(fds, 1, PATIENCE_MS) > 0)
		return false;
	return poll(fds, 2, -1) < 0 || !fds[0].revents;
}

static int ask(struct pt_backend *backend, const struct pt_keys *keys, struct pt_reply *reply,
	       struct pt_error *err)
{
	const struct remote *remote = pt_container_of(backend, struct remote, backend);
	PT_AUTO(pt_request) request = NULL;
	PT_SCOPED(pt_buf) target = { 0 };

	pt_buf_add_text(&target, keys ? "/v1/profile" : "/v1/status");
	if (keys)
		pt_keys_to_url(keys, &target);
	if (target.error)
		return pt_fail_memory(err);

	int r = pt_request_new(remote->socket_path, target.data, NULL, &request, err);
	if (r < 0)
		return r;
	do {
		if (is_cancelled(request->fd, backend->cancel_fd))
			return pt_fail(err, -EINTR, "perftapd is slow to answer");
	} while ((r = pt_request_read(request, err)) > 0);
	if (r == 0)
		r = pt_request_check(request, err);
	if (r < 0)
		return r;

	*reply = request->response.reply;
	request->response.reply.body = (struct pt_buf){ 0 };
	/* The header's text goes with the request. */
	reply->content_type = pt_skip_prefix(request->response.content_type, "application/json")
				      ? "application/json"
				      : NULL;
	return 0;
}

static void release(struct pt_backend *backend)
{
	free(pt_container_of(backend, struct remote, backend));
}

int pt_remote_new(const char *socket_path, struct pt_backend **ret, struct pt_error *err)
{
	struct remote *remote = malloc(sizeof(*remote));
	if (!remote)
		return pt_fail_memory(err);
	*remote = (struct remote){ .backend = { .ask = ask, .free = release, .cancel_fd = -1 },
				   .socket_path = socket_path };
	*ret = &remote->backend;
	return 0;
}
