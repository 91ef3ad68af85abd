/* perftap web: the dashboard and the daemon's API, over TCP. */
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/log.h"
#include "base/parse.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/web_access.h"
#include "cli/web_files.h"
#include "cli/web_relay.h"
#include "cli/web_replay.h"
#include "opener/opener.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "7468"

static const int taken_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };

static const char *const guard_headers[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Referrer-Policy", "no-referrer" },
	{ "X-Content-Type-Options", "nosniff" },
};

struct web {
	struct pt_access access;
	struct pt_upstream upstream;
	struct pt_private_daemon replay;
	PT_VEC(struct pt_message *) files; /* One for each of pt_web_files. */
	struct event *signals[PT_COUNT(taken_signals)];
	char *listen_text; /* Cut into the host and the port. */
	struct utsname machine;
	struct pt_buf url;
	bool stopped, replay_ended;
};

static void web_clear(struct web *web)
{
	pt_for_each(file, &web->files)
		pt_message_free(*file);
	pt_vec_clear(&web->files);
	pt_server_free(web->upstream.server);
	pt_private_daemon_clear(&web->replay);
	for (size_t i = 0; i < PT_COUNT(web->signals); i++)
		if (web->signals[i])
			event_free(web->signals[i]);
	if (web->upstream.base)
		event_base_free(web->upstream.base);
	pt_access_clear(&web->access);
	pt_buf_clear(&web->url);
	free(web->listen_text);
}

static const char *type_of(const char *name)
{
	const char *suffix = strrchr(name, '.');

	return pt_streq(suffix, ".js")	  ? "text/javascript; charset=utf-8"
	       : pt_streq(suffix, ".css") ? "text/css; charset=utf-8"
	       : pt_streq(suffix, ".svg") ? "image/svg+xml"
					  : "text/html; charset=utf-8";
}

/* The page holds no data, and a browser cannot send the token before it has the page. */
static bool send_file(struct web *web, struct pt_client *client, const char *path)
{
	const char *name = pt_streq(path, "/") ? "index.html" : pt_skip_prefix(path, "/");

	for (size_t i = 0; name && i < web->files.count; i++) {
		if (pt_streq(name, pt_web_files[i].name)) {
			pt_client_add_header(client, "Cache-Control", "no-cache");
			pt_client_reply(client, &(struct pt_reply){ .content_type = type_of(name) },
					web->files.items[i]);
			return true;
		}
	}
	return false;
}

static void on_request(void *context, struct pt_client *client,
		       const struct pt_http_request *request)
{
	struct web *web = context;
	PT_SCOPED(pt_buf) target = { 0 };

	for (size_t i = 0; i < PT_COUNT(guard_headers); i++)
		pt_client_add_header(client, guard_headers[i][0], guard_headers[i][1]);
	if (!pt_access_knows_host(&web->access, request->host)) {
		pt_client_fail(client, PT_HTTP_FORBIDDEN,
			       "the Host header \"%.200s\" does not name this server; use its "
			       "address, or start perftap web with --host NAME",
			       request->host ?: "");
		return;
	}
	if (send_file(web, client, request->path))
		return;

	pt_buf_add_text(&target, request->path);
	if (!pt_access_admits(&web->access, request, &target)) {
		pt_client_add_header(client, "WWW-Authenticate", "Bearer");
		pt_client_fail(
			client, PT_HTTP_UNAUTHORIZED,
			"the token is missing or wrong; send \"Authorization: Bearer TOKEN\"");
	} else if (target.error) {
		pt_client_fail(client, PT_HTTP_UNAVAILABLE, "out of memory");
	} else {
		pt_relay_start(&web->upstream, client, pt_buf_text(&target), request);
	}
}

/* Takes PORT, HOST, HOST:PORT or :PORT, with an IPv6 address in brackets. */
static int split_address(char *text, const char **host, const char **port)
{
	char *colon = strrchr(text, ':'), *bracket = strchr(text, ']');
	uint64_t number;

	if (colon && (!bracket || colon > bracket)) {
		*colon = '\0';
		*port = colon + 1;
	} else if (!text[strspn(text, "0123456789")]) {
		*port = text;
		text += strlen(text);
	}
	if (*text == '[' && bracket && !bracket[1]) {
		*bracket = '\0';
		text++;
	} else if (strchr(text, ':')) {
		return -EINVAL;
	}
	if (*text)
		*host = text;
	return pt_parse_u64(*port, &number) < 0 || number > UINT16_MAX ? -EINVAL : 0;
}

static int listen_at(const struct addrinfo *address)
{
	static const int on = 1;

	/* Connections inherit these. Keepalive ends the streams of peers that have vanished. */
	PT_AUTO_FD fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return pt_errno();
	return PT_MOVE_FD(fd);
}

static int spell_url(struct web *web, int fd, struct pt_error *err)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return pt_fail(err, -EIO, "cannot learn the address that was bound");

	if (!pt_skip_prefix(host, "127.") && !pt_streq(host, "::1"))
		pt_log(LOG_WARNING,
		       "the token and the profiles will cross the network unencrypted; "
		       "on one that is not trusted, use ssh -L or a TLS proxy");
	if (pt_streq(host, "0.0.0.0") || pt_streq(host, "::"))
		pt_buf_printf(&web->url, "http://%s:%s/", web->machine.nodename, port);
	else if (strchr(host, ':'))
		pt_buf_printf(&web->url, "http://[%s]:%s/", host, port);
	else
		pt_buf_printf(&web->url, "http://%s:%s/", host, port);
	return 0;
}

static int open_server(struct web *web, const struct pt_keys *options, struct pt_error *err)
{
	const struct pt_server_handlers handlers = {
		.request = on_request, .context = web, .name = "perftap web", .tcp = true
	};
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	const char *host = DEFAULT_HOST, *port = pt_keys_get(options, "input") ? "0" : DEFAULT_PORT;
	const char *given = pt_keys_get(options, "listen") ?: host;
	struct addrinfo *found;

	web->listen_text = strdup(given);
	if (!web->listen_text)
		return pt_fail_memory(err);
	if (split_address(web->listen_text, &host, &port) < 0)
		return pt_fail(err, -EINVAL,
			       "--listen cannot be \"%s\"; use a port, HOST:PORT or [IPV6]:PORT",
			       given);
	if (pt_vec_push(&web->access.hosts, host) < 0)
		return pt_fail_memory(err);

	int r = getaddrinfo(host, port, &hints, &found);
	if (r != 0)
		return pt_fail(err, -ENOENT, "cannot find the address of %s: %s", host,
			       gai_strerror(r));
	PT_AUTO_FD fd = listen_at(found);
	freeaddrinfo(found);
	if (fd < 0)
		return pt_fail(err, -EIO,
			       "cannot listen on %s, port %s: %s; choose another with --listen",
			       host, port, strerror(-fd));

	r = spell_url(web, fd, err);
	return r < 0 ? r
		     : pt_server_new(web->upstream.base, PT_MOVE_FD(fd), &handlers,
				     &web->upstream.server, err);
}

static int load_files(struct web *web, struct pt_error *err)
{
	for (const struct pt_web_file *file = pt_web_files; file->name; file++) {
		PT_SCOPED(pt_buf) body = { 0 };

		pt_buf_add(&body, file->data, file->size);
		PT_AUTO(pt_message) message = pt_message_new(web->upstream.server, &body);
		if (!message || pt_vec_push(&web->files, message) < 0)
			return pt_fail_memory(err);
		message = NULL;
	}
	return 0;
}

static int set_up_access(struct web *web, const struct pt_keys *options, struct pt_error *err)
{
	const char *token_file = pt_keys_get(options, "token-file");

	uname(&web->machine);
	int r = pt_vec_push(&web->access.hosts, web->machine.nodename);
	pt_for_each(option, &options->list) {
		if (r < 0 || !pt_streq(option->name, "host"))
			continue;
		if (!*option->value || strpbrk(option->value, ":/, "))
			return pt_fail(err, -EINVAL,
				       "--host cannot be \"%s\"; give one name, without a port",
				       option->value);
		r = pt_vec_push(&web->access.hosts, option->value);
	}
	if (r < 0)
		return pt_fail_memory(err);
	return token_file ? pt_access_read_token(&web->access, token_file, err)
			  : pt_access_make_token(&web->access, err);
}

static void on_signal(int number, short what, void *context)
{
	struct web *web = context;

	if (number != SIGCHLD)
		web->stopped = true;
	else if (pt_private_daemon_reap(&web->replay))
		web->stopped = web->replay_ended = true;
	if (web->stopped)
		event_base_loopbreak(web->upstream.base);
}

static int open_loop(struct web *web, struct pt_error *err)
{
	signal(SIGPIPE, SIG_IGN);
	web->upstream.base = event_base_new();
	if (!web->upstream.base)
		return pt_fail(err, pt_errno(), "cannot make an event loop: %m");
	for (size_t i = 0; i < PT_COUNT(taken_signals); i++) {
		if (taken_signals[i] == SIGHUP && signal(SIGHUP, SIG_IGN) == SIG_IGN)
			continue; /* Under nohup. */
		web->signals[i] =
			evsignal_new(web->upstream.base, taken_signals[i], on_signal, web);
		if (!web->signals[i] || event_add(web->signals[i], NULL) < 0)
			return pt_fail_memory(err);
	}
	return 0;
}

/* A URL is printed only once it works. A daemon of our own takes a moment to make its socket. */
static int reach_daemon(struct web *web, struct pt_error *err)
{
	static const struct timeval pause = { .tv_usec = 20000 };

	while (!web->stopped) {
		PT_AUTO_FD fd = pt_client_connect(web->upstream.socket_path, err);
		if (fd != -ECONNREFUSED || !web->replay.pid)
			return fd < 0 ? fd : 0;
		if (event_base_loopexit(web->upstream.base, &pause) < 0 ||
		    event_base_dispatch(web->upstream.base) < 0)
			return pt_fail(err, pt_errno(), "the event loop failed: %m");
	}
	return 0;
}

static int serve(struct web *web, bool show_token, struct pt_error *err)
{
	/* A browser keeps the fragment to itself, so the token reaches no log. */
	if (show_token)
		pt_buf_printf(&web->url, "#token=%s", web->access.token);
	if (web->url.error)
		return pt_fail_memory(err);
	puts(web->url.data);
	fflush(stdout);

	pt_server_start(web->upstream.server);
	while (!web->stopped)
		if (event_base_dispatch(web->upstream.base) < 0)
			return pt_fail(err, pt_errno(), "the event loop failed: %m");
	return 0;
}

static int run(struct pt_options *options, struct pt_error *err)
{
	const struct pt_keys *own = &options->own;
	const char *input = pt_keys_get(own, "input");
	PT_SCOPED(web) web = { 0 };

	if (!input && (pt_keys_get(own, "symbols") || pt_keys_get(own, "memory")))
		return pt_fail(err, -EINVAL, "--symbols and --memory apply to a recording; add -i");

	pt_raise_limits();
	int r = set_up_access(&web, own, err);
	if (r >= 0)
		r = open_loop(&web, err);
	if (r >= 0)
		r = open_server(&web, own, err);
	if (r >= 0)
		r = load_files(&web, err);
	if (r >= 0 && input)
		r = pt_private_daemon_start(&web.replay, own, err);
	if (r >= 0)
		r = pt_drop_privileges(err);
	web.upstream.socket_path = input ? web.replay.socket_path : options->socket;
	if (r >= 0)
		r = reach_daemon(&web, err);
	if (r >= 0 && !web.stopped)
		r = serve(&web, !pt_keys_get(own, "token-file"), err);
	return r >= 0 && web.replay_ended ? pt_fail(err, -EIO, "the replay of %s ended", input) : r;
}

static const struct pt_option listen_option = { "listen", 'l', "ADDRESS",
						"a port or HOST:PORT; default " DEFAULT_HOST
						":" DEFAULT_PORT ", or with -i any free port" };
static const struct pt_option token_file_option = {
	"token-file", 0, "FILE", "read the token from a file, instead of making one up"
};
static const struct pt_option host_option = {
	"host", 0, "NAME", "another name that clients call this machine by; may be repeated"
};

const struct pt_command pt_command_web = {
	.name = "web",
	.summary = "Serve the dashboard, and the API for scrapers, over TCP",
	.usage = "Usage: perftap web [-i FILE] [OPTION]...\n",
	.examples = "  perftap web\n"
		    "  perftap web -i perf.data\n"
		    "  perftap web --listen 0.0.0.0:" DEFAULT_PORT
		    " --token-file /etc/perftap/web-token\n",
	.options = (const struct pt_option *const[]){ &listen_option, &token_file_option,
						      &host_option, &pt_option_input,
						      &pt_option_symbols, &pt_option_memory, NULL },
	.run = run,
};
