#include "opener/visits.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"

/* A little less than a client waits, so that its next request is not stuck as well. */
#define STUCK_NS (8 * PT_NS_PER_S)

struct visit {
	LIST_ENTRY(visit) link;
	uint64_t place, since_ns; /* Under the lock. The place is 0 between places. */
	bool listed;
};

/* A process has one list, since threads that are stuck outlive the service. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, visit) visits;
static _Thread_local struct visit own;

void pt_visit_begin(void)
{
	own = (struct visit){ .listed = true };
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&visits, &own, link);
	pthread_mutex_unlock(&lock);
}

void pt_visit_end(void)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(&own, link);
	pthread_mutex_unlock(&lock);
	own.listed = false;
}

static int move_to(uint64_t place)
{
	const struct visit *other;

	if (!own.listed)
		return 0;
	pthread_mutex_lock(&lock);
	uint64_t now_ns = pt_now_ns();
	own.place = place;
	own.since_ns = now_ns;
	LIST_FOREACH(other, &visits, link)
		if (place && other->place == place && other->since_ns + STUCK_NS < now_ns)
			break;
	pthread_mutex_unlock(&lock);
	return other ? -ETIMEDOUT : 0;
}

void pt_visit_leave(void)
{
	move_to(0);
}

/* From what the kernel knows without asking the file system. */
static int locate(int fd, struct statx *ret)
{
	int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	return statx(fd, "", flags, STATX_MNT_ID, ret) < 0 ? pt_errno() : 0;
}

/* Not by its folder or its root: a link or a mount can lead one path anywhere. */
int pt_visit_path(int root, const char *path)
{
	struct statx st;

	pt_visit_leave(); /* Some file systems are asked all the same. */
	int r = locate(root, &st);
	return r < 0 ? r : move_to(XXH3_64bits_withSeed(path, strlen(path), st.stx_mnt_id));
}

int pt_visit_file_system(int fd)
{
	struct statx st;
	int r = locate(fd, &st);

	return r < 0 ? r : move_to(makedev(st.stx_dev_major, st.stx_dev_minor));
}
