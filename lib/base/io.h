/* Whole reads and writes, and messages that carry descriptors. Failures are -errno. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

#define PT_MESSAGE_MAX_FDS 8

/* Appends all that is left in `fd`, or in the file at `path`. */
int pt_read_all(int fd, struct pt_buf *buf);
int pt_read_file(const char *path, struct pt_buf *buf);
int pt_write_all(int fd, const void *data, size_t size);

/* Sends one message on a SOCK_SEQPACKET socket. The descriptors stay the caller's. */
int pt_message_send(int sock, const void *data, size_t size, const int *fds, size_t n_fds);

/* Receives one message and returns its size: -EPIPE once the peer is gone, -EMSGSIZE if it or its
 * descriptors do not fit. Elements of `fds` for which none came are -1. */
ssize_t pt_message_receive(int sock, void *data, size_t size, int *fds, size_t n_fds);
