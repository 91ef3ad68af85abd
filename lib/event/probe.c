#include "event/probe.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/parse.h"
#include "event/symbol.h"

#define PATIENCE_S 5

/* It is made by a thread that can be left behind. Whoever lets go of it last frees it. */
struct lookup {
	char path[PATH_MAX], name[PATH_MAX];
	atomic_bool let_go;
	int result;
	struct pt_error error;
	struct pt_probe probe;
};

static int look_up(struct lookup *lookup, struct pt_error *err)
{
	struct pt_probe *probe = &lookup->probe;
	struct stat status;
	char again[32];

	probe->file = open(lookup->path, O_PATH | O_CLOEXEC);
	if (probe->file < 0 || fstat(probe->file, &status) < 0)
		return pt_fail(err, pt_errno(), "%m");
	if (!S_ISREG(status.st_mode))
		return pt_fail(err, -ENOEXEC, "it is not a regular file");
	probe->device = status.st_dev;
	probe->inode = status.st_ino;
	probe->written_wall_ns = status.st_mtim.tv_sec * PT_NS_PER_S + status.st_mtim.tv_nsec;
	if (pt_parse_u64(lookup->name, &probe->offset) == 0)
		return 0;

	snprintf(again, sizeof(again), "/proc/self/fd/%d", probe->file);
	PT_AUTO_FD fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return pt_fail(err, pt_errno(), "%m");
	return pt_function_offset(fd, lookup->name, &probe->offset, err);
}

static void let_go(struct lookup *lookup)
{
	if (atomic_exchange(&lookup->let_go, true)) {
		pt_close(&lookup->probe.file);
		free(lookup);
	}
}

static void *run(void *data)
{
	struct lookup *lookup = data;

	lookup->result = look_up(lookup, &lookup->error);
	let_go(lookup);
	return NULL;
}

int pt_probe_find(const char *path, const char *name, struct pt_probe *ret, struct pt_error *err)
{
	struct lookup *lookup = calloc(1, sizeof(*lookup));
	struct timespec deadline;
	pthread_t thread;

	if (!lookup)
		return pt_fail_memory(err);
	snprintf(lookup->path, sizeof(lookup->path), "%s", path);
	snprintf(lookup->name, sizeof(lookup->name), "%s", name);
	int r = -pthread_create(&thread, NULL, run, lookup);
	if (r < 0) {
		free(lookup);
		return pt_fail(err, r, "cannot start a thread: %s", strerror(-r));
	}

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_S;
	if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
		pthread_detach(thread);
		r = pt_fail(err, -ETIMEDOUT,
			    "cannot probe %s: its file system has not answered for %d s; try again "
			    "once it does",
			    path, PATIENCE_S);
	} else if (lookup->result < 0) {
		r = pt_fail(err, lookup->result, "cannot probe %s: %s", path,
			    lookup->error.message);
	} else {
		*ret = lookup->probe;
		lookup->probe.file = -1;
	}
	let_go(lookup);
	return r;
}
