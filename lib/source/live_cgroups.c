#include "source/live_cgroups.h"

#include <stdio.h>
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
	 * The reader may look: this file system cannot hang. */
	for (const char *tail = host_path; !view->known && (tail = strchr(tail, '/')); tail++) {
		view->known = is_cgroup(tail, id);
		if (view->known)
			snprintf(view->root, sizeof(view->root), "%.*s", (int)(tail - host_path),
				 host_path);
	}

	const char *tail = pt_skip_prefix(host_path, view->root);
	return tail && *tail == '/' ? tail : host_path;
}
