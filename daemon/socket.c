#include "daemon/socket.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct pt_socket_name {
	struct sockaddr_un address;
	struct stat file;
};

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int remove_stale(const struct sockaddr_un *address, struct pt_error *err)
{
	const char *path = address->sun_path;
	struct stat file;

	if (lstat(path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return pt_fail(err, -EEXIST,
			       "%s exists and is not a socket; remove it or choose another path",
			       path);

	PT_AUTO_FD probe = new_socket();
	if (probe < 0)
		return pt_fail(err, pt_errno(), "cannot make a socket: %m");
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return pt_fail(err, -EADDRINUSE,
			       "another daemon is listening on %s; stop it or choose another path",
			       path);
	if (errno != ECONNREFUSED || unlink(path) < 0)
		return pt_fail(err, pt_errno(), "cannot take over %s: %m; choose another path",
			       path);
	return 0;
}

int pt_socket_listen(const char *path, mode_t mode, int *ret_fd, struct pt_socket_name **ret,
		     struct pt_error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) >= sizeof(address.sun_path))
		return pt_fail(err, -EINVAL, "a socket's path may have %zu bytes; %s is longer",
			       sizeof(address.sun_path) - 1, path);
	memcpy(address.sun_path, path, strlen(path));

	int r = remove_stale(&address, err);
	if (r < 0)
		return r;

	PT_AUTO(pt_socket_name) name = calloc(1, sizeof(*name));
	if (!name)
		return pt_fail_memory(err);
	name->address = address;

	/* Nobody can connect before listen(), by which time the mode is right. */
	PT_AUTO_FD fd = new_socket();
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    lstat(path, &name->file) < 0 || chmod(path, mode) < 0 || listen(fd, INT_MAX) < 0)
		return pt_fail(err, pt_errno(), "cannot listen on %s: %m%s", path,
			       errno == EACCES || errno == ENOENT || errno == EROFS
				       ? "; choose a path in a folder that perftapd may write to"
				       : "");
	*ret_fd = PT_MOVE_FD(fd);
	*ret = PT_MOVE(name);
	return 0;
}

void pt_socket_name_free(struct pt_socket_name *name)
{
	struct stat now;

	/* The path may lead to another daemon's socket by now. */
	if (name && lstat(name->address.sun_path, &now) == 0 && now.st_dev == name->file.st_dev &&
	    now.st_ino == name->file.st_ino)
		unlink(name->address.sun_path);
	free(name);
}

const char *pt_socket_name_path(const struct pt_socket_name *name)
{
	return name ? name->address.sun_path : "";
}
