#include "source/live_cgroups.h"

#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "event/open.h"

static bool is_cgroup(const char *tail, uint64_t id)
{
	char path[PATH_MAX];
	struct stat folder;

	return snprintf(path, sizeof(path), "%s%s", pt_cgroup_root(), tail) < PATH_MAX &&
	       stat(path, &folder) == 0 && folder.st_ino == id;
}

const char *pt_cgroup_view_path(struct pt_cgroup_view *view, uint64_t id, const char *host_path)
{
	/* Nothing tells a namespace where its root lies, but a cgroup that is seen from both sides.
	 */
	for (const char *tail = host_path; !view->known && (tail = strchr(tail, '/')); tail++) {
		view->known = is_cgroup(tail, id);
		if (view->known)
			snprintf(view->root, sizeof(view->root), "%.*s", (int)(tail - host_path),
				 host_path);
	}

	const char *tail = pt_skip_prefix(host_path, view->root);
	return tail && *tail == '/' ? tail : host_path;
}

uint64_t pt_cgroup_watch(int *watch, const char *path)
{
	PT_SCOPED(pt_buf) folder = { 0 };
	struct stat status;

	pt_cgroup_folder(path, &folder);
	if (folder.error)
		return 0;

	/* Any folder above it may go and come too. A watch only hastens what a survey would see. */
	if (*watch < 0)
		*watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	for (char *end = folder.data + strlen(PT_CGROUP_MOUNT); (end = strchr(end, '/')); end++) {
		*end = '\0';
		inotify_add_watch(*watch, folder.data, IN_CREATE | IN_ONLYDIR);
		*end = '/';
	}
	return stat(folder.data, &status) == 0 ? status.st_ino : 0;
}
