/* The name of a listening Unix socket, which is removed along with this. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pt_socket_name;

/* Listens at `path`, replacing a socket there that nobody listens on. `*ret_fd` is the caller's,
 * and does not block. */
int pt_socket_listen(const char *path, mode_t mode, int *ret_fd, struct pt_socket_name **ret,
		     struct pt_error *err);
void pt_socket_name_free(struct pt_socket_name *name);
PT_DEFINE_AUTO(pt_socket_name);

/* Empty for NULL. */
const char *pt_socket_name_path(const struct pt_socket_name *name);
