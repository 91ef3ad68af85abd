/* Linked in place of lib/perf/sys.c. Each call becomes a message to the fake kernel (kernel.py),
 * whose socket is $PERFTAP_FAKE_KERNEL. An event's descriptor is a pipe, known by its inode. */
#include "perf/sys.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/io.h"

enum call {
	OPEN,
	IOCTL,
	READ,
	MAP,
	UNMAP,
	READ_FILE,
	LIST
};

struct request {
	int64_t call, args[3];
};

struct reply {
	int64_t result;
	char data[8192];
};

static int connect_to_kernel(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("PERFTAP_FAKE_KERNEL");
	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path ?: "");
	if (!path || connect(sock, (struct sockaddr *)&address, sizeof(address)) < 0) {
		fprintf(stderr, "no fake kernel at $PERFTAP_FAKE_KERNEL\n");
		abort();
	}
	return sock;
}

/* Returns the size of the reply's data, or -errno. `ret_fd` may be NULL. */
static int ask(struct request request, const void *data, size_t size, struct reply *reply,
	       int *ret_fd)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static int sock = -1;
	char message[sizeof(request) + PATH_MAX];

	if (size > PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(message, &request, sizeof(request));
	memcpy(message + sizeof(request), data, size);

	pthread_mutex_lock(&lock);
	if (sock < 0)
		sock = connect_to_kernel();
	ssize_t got = pt_message_send(sock, message, sizeof(request) + size, NULL, 0);
	if (got >= 0)
		got = pt_message_receive(sock, reply, sizeof(*reply), ret_fd, ret_fd ? 1 : 0);
	pthread_mutex_unlock(&lock);

	if (got < 0)
		return got == -EMSGSIZE ? -EMFILE : (int)got; /* No room for the descriptor. */
	return (int)(reply->result < 0 ? reply->result : got - (ssize_t)sizeof(reply->result));
}

static int64_t inode_of(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 ? (int64_t)status.st_ino : 0;
}

int pt_sys_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	struct request request = { OPEN, { pid, cpu, (int64_t)flags } };
	struct reply reply;
	int fd = -1;

	int r = ask(request, attr, sizeof(*attr), &reply, &fd);
	return r < 0 ? r : fd;
}

int pt_sys_event_ioctl(int fd, unsigned long request, unsigned long arg)
{
	int64_t target = request == PERF_EVENT_IOC_SET_OUTPUT ? inode_of((int)arg) : 0;
	struct request call = { IOCTL, { inode_of(fd), _IOC_NR(request), target } };
	struct reply reply;

	int r = ask(call, "", 0, &reply, NULL);
	if (r > 0)
		memcpy((void *)arg, reply.data, r); /* NOLINT(performance-no-int-to-ptr) */
	return r < 0 ? r : 0;
}

int pt_sys_event_read(int fd, struct pt_counter *ret)
{
	struct reply reply;

	int r = ask((struct request){ READ, { inode_of(fd) } }, "", 0, &reply, NULL);
	if (r < 0)
		return r;
	memcpy(ret, reply.data, sizeof(*ret));
	return 0;
}

int pt_sys_event_map(int fd, size_t bytes, void **ret)
{
	struct request request = { MAP, { inode_of(fd), (int64_t)bytes } };
	PT_AUTO_FD memory = -1;
	struct reply reply;

	int r = ask(request, "", 0, &reply, &memory);
	if (r < 0)
		return r;
	void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	if (map == MAP_FAILED)
		return pt_errno();
	*ret = map;
	return 0;
}

void pt_sys_event_unmap(void *map, size_t bytes)
{
	/* The fake kernel keeps a ring's number where a real one keeps a counter's offset. */
	const struct perf_event_mmap_page *control = map;
	struct reply reply;

	ask((struct request){ UNMAP, { control->offset } }, "", 0, &reply, NULL);
	munmap(map, bytes);
}

static int ask_about_path(enum call call, const char *path, struct pt_buf *out)
{
	struct reply reply;

	int r = ask((struct request){ call }, path, strlen(path), &reply, NULL);
	if (r < 0)
		return r;
	pt_buf_add(out, reply.data, r);
	return out->error;
}

int pt_sys_read(const char *path, struct pt_buf *out)
{
	return ask_about_path(READ_FILE, path, out);
}

int pt_sys_list(const char *path, struct pt_buf *out)
{
	return ask_about_path(LIST, path, out);
}
