/* perftapd's command line. */
#pragma once

#include "base/vec.h"
#include "config/config.h"

#define PT_SOCKET_FOLDER "/run/perftap"
#define PT_SOCKET_PATH PT_SOCKET_FOLDER "/perftap.sock"

enum pt_daemon_mode {
	PT_DAEMON_SERVE,
	PT_DAEMON_CHECK,
	PT_DAEMON_CHECK_CONFIG,
	PT_DAEMON_HELP,
	PT_DAEMON_VERSION,
};

/* Its texts are borrowed from argv and the environment. */
struct pt_daemon_options {
	enum pt_daemon_mode mode;
	struct pt_config_origin origin;
	const char *socket_path;
	const char *replay; /* NULL: sample this machine. */
	bool realtime;
	PT_VEC(const char *) specs, symbols;
};

extern const char pt_daemon_help[];

/* Start from all zeroes. Wrong usage is -EINVAL. */
int pt_daemon_options_parse(struct pt_daemon_options *options, int argc, char **argv,
			    struct pt_error *err);
void pt_daemon_options_clear(struct pt_daemon_options *options);
