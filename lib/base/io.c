#include "base/io.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"

union control {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(PT_MESSAGE_MAX_FDS * sizeof(int))];
};

void pt_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int pt_read_all(int fd, struct pt_buf *buf)
{
	while (!buf->error) {
		char chunk[16 * PT_KIB];
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (got <= 0)
			return got < 0 ? pt_errno() : 0;
		pt_buf_add(buf, chunk, got);
	}
	return buf->error;
}

int pt_read_file(const char *path, struct pt_buf *buf)
{
	PT_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? pt_errno() : pt_read_all(fd, buf);
}

int pt_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
		if (put < 0)
			return pt_errno();
		done += put;
	}
	return 0;
}

int pt_message_send(int sock, const void *data, size_t size, const int *fds, size_t n_fds)
{
	struct iovec iov = { .iov_base = (void *)data, .iov_len = size };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control = { .bytes = { 0 } };

	if (n_fds > PT_MESSAGE_MAX_FDS)
		return -EMSGSIZE;
	if (n_fds) {
		control.align.cmsg_level = SOL_SOCKET;
		control.align.cmsg_type = SCM_RIGHTS;
		control.align.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
		memcpy(control.bytes + CMSG_LEN(0), fds, n_fds * sizeof(int));
		msg.msg_control = &control;
		msg.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(sock, &msg, MSG_NOSIGNAL)) < 0 ? pt_errno() : 0;
}

ssize_t pt_message_receive(int sock, void *data, size_t size, int *fds, size_t n_fds)
{
	union control control;
	struct iovec iov = { .iov_base = data, .iov_len = size };
	struct msghdr msg = { .msg_iov = &iov,
			      .msg_iovlen = 1,
			      .msg_control = &control,
			      .msg_controllen = sizeof(control) };
	int came[PT_MESSAGE_MAX_FDS];
	size_t n_came = 0;

	for (size_t i = 0; i < n_fds; i++)
		fds[i] = -1;
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(sock, &msg, MSG_CMSG_CLOEXEC));
	if (got < 0)
		return errno == ECONNRESET ? -EPIPE : pt_errno();

	const struct cmsghdr *header = CMSG_FIRSTHDR(&msg);
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		n_came = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(came, control.bytes + CMSG_LEN(0), n_came * sizeof(int));
	}

	bool fits = n_came <= n_fds && !(msg.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
	for (size_t i = 0; i < n_came; i++) {
		if (fits && got)
			fds[i] = came[i];
		else
			close(came[i]);
	}
	if (!got)
		return -EPIPE;
	return fits ? got : -EMSGSIZE;
}
