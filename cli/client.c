#include "cli/client.h"

#include <stdio.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/parse.h"
#include "cli/json.h"

#define MAX_LINE (8 * PT_KIB)

static int take_header(struct pt_response *response, char *name)
{
	struct pt_reply *reply = &response->reply;

	char *value = strchr(name, ':');
	if (!value)
		return -EPROTO;
	*value++ = '\0';
	value += strspn(value, " \t");

	if (strcasecmp(name, "Content-Length") == 0)
		return pt_parse_u64(value, &response->left) < 0 ? -EPROTO : 0;
	if (strcasecmp(name, "Transfer-Encoding") == 0) {
		response->chunked = true;
	} else if (strcasecmp(name, "Content-Type") == 0) {
		snprintf(response->content_type, sizeof(response->content_type), "%s", value);
		reply->content_type = response->content_type;
	} else if (strcasecmp(name, "Perftap-Warning") == 0 &&
		   reply->n_warnings < PT_MAX_WARNINGS) {
		struct pt_warning *warning = &reply->warnings[reply->n_warnings++];

		warning->code = "";
		snprintf(warning->message, sizeof(warning->message), "%s", value);
	}
	return 0;
}

static int take_line(struct pt_response *response, char *line)
{
	char *end;

	switch (response->state) {
	case PT_RESPONSE_STATUS:
		if (!pt_skip_prefix(line, "HTTP/1.") || !(line = strchr(line, ' ')))
			return -EPROTO;
		response->announced_status = (int)strtol(line, NULL, 10);
		response->left = UINT64_MAX;
		response->state = PT_RESPONSE_HEADERS;
		return response->announced_status >= 200 ? 0 : -EPROTO;
	case PT_RESPONSE_HEADERS:
		if (*line)
			return take_header(response, line);
		response->status = response->announced_status;
		if (response->chunked) {
			response->state = PT_RESPONSE_CHUNK_SIZE;
			return 0;
		}
		break;
	default:
		if (!*line) /* It ends the chunk before. */
			return 0;
		response->left = strtoull(line, &end, 16);
		if (end == line)
			return -EPROTO;
	}
	response->state = response->left ? PT_RESPONSE_BODY : PT_RESPONSE_DONE;
	return 0;
}

int pt_response_feed(struct pt_response *response, const char *data, size_t size)
{
	struct pt_buf *line = &response->line;

	line->limit = MAX_LINE;
	for (size_t taken; size && response->state != PT_RESPONSE_DONE;
	     data += taken, size -= taken) {
		if (response->state == PT_RESPONSE_BODY) {
			taken = pt_min(size, response->left);
			pt_buf_add(&response->reply.body, data, taken);
			if (response->left != UINT64_MAX && !(response->left -= taken))
				response->state = response->chunked ? PT_RESPONSE_CHUNK_SIZE
								    : PT_RESPONSE_DONE;
			continue;
		}

		const char *newline = memchr(data, '\n', size);
		taken = newline ? (size_t)(newline + 1 - data) : size;
		pt_buf_add(line, data, taken);
		if (line->error)
			return line->error == -EFBIG ? -EPROTO : line->error;
		if (!newline)
			continue;
		line->data[strcspn(line->data, "\r\n")] = '\0';
		if (take_line(response, line->data) < 0)
			return -EPROTO;
		pt_buf_truncate(line, 0);
	}
	return response->reply.body.error ? -ENOMEM : response->state != PT_RESPONSE_DONE;
}

void pt_response_clear(struct pt_response *response)
{
	pt_buf_clear(&response->reply.body);
	pt_buf_clear(&response->line);
}

int pt_client_connect(const char *socket_path, struct pt_error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(socket_path) >= sizeof(address.sun_path))
		return pt_fail(err, -EINVAL, "the socket's path is longer than %zu bytes: %s",
			       sizeof(address.sun_path) - 1, socket_path);
	memcpy(address.sun_path, socket_path, strlen(socket_path));

	PT_AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return PT_MOVE_FD(fd);
	if (errno == EACCES)
		return pt_fail(
			err, -EACCES,
			"only root and members of the group perftap may use %s; to join, run "
			"\"sudo usermod -aG perftap $USER\" and log in again",
			socket_path);
	if (errno == ENOENT || errno == ECONNREFUSED)
		return pt_fail(err, -ECONNREFUSED,
			       "perftapd is not running at %s; start it (\"sudo systemctl start "
			       "perftap\") or name its socket with -s",
			       socket_path);
	return pt_fail(err, -EIO, "cannot connect to %s: %m", socket_path);
}

int pt_request_new(const char *socket_path, const char *target, const char *accept,
		   struct pt_request **ret, struct pt_error *err)
{
	PT_SCOPED(pt_buf) text = { 0 };

	PT_AUTO(pt_request) request = calloc(1, sizeof(*request));
	if (!request)
		return pt_fail_memory(err);
	request->fd = pt_client_connect(socket_path, err);
	if (request->fd < 0)
		return request->fd;

	pt_buf_printf(
		&text,
		"GET %s HTTP/1.1\r\nHost: localhost\r\nAccept: %s\r\nConnection: close\r\n\r\n",
		target, accept ? accept : "*/*");
	if (text.error)
		return pt_fail_memory(err);
	/* A daemon that hangs up on a request may have said why, so that is left to the read. */
	if (send(request->fd, text.data, text.size, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
	    errno != ECONNRESET)
		return pt_fail(err, -EIO, "cannot write to %s: %m", socket_path);
	*ret = PT_MOVE(request);
	return 0;
}

void pt_request_free(struct pt_request *request)
{
	if (!request)
		return;
	pt_close(&request->fd);
	pt_response_clear(&request->response);
	free(request);
}

int pt_request_read(struct pt_request *request, struct pt_error *err)
{
	struct pt_response *response = &request->response;
	char data[64 * PT_KIB];

	ssize_t size = TEMP_FAILURE_RETRY(read(request->fd, data, sizeof(data)));
	if (size == 0 && response->state == PT_RESPONSE_BODY && response->left == UINT64_MAX)
		return 0;
	if (size <= 0)
		return pt_fail(err, -ECONNRESET, "perftapd went away before the end of its reply");

	int r = pt_response_feed(response, data, size);
	if (r == -EPROTO)
		return pt_fail(err, r, "the reply is not HTTP; is that perftapd's socket?");
	return r < 0 ? pt_fail_memory(err) : r;
}

int pt_request_check(const struct pt_request *request, struct pt_error *err)
{
	int status = request->response.status;
	if (status == 200)
		return 0;

	int code = status == 400 ? -EINVAL : status == 503 ? -EAGAIN : -EREMOTEIO;
	json_auto_t *body = json_loads(pt_buf_text(&request->response.reply.body), 0, NULL);
	if (!pt_json_has(body, "error"))
		return pt_fail(err, code, "perftapd answered with HTTP status %d", status);
	return pt_fail(err, code, "%s", pt_json_get_text(body, "error"));
}
