#include "proc/cgroups.h"

struct pt_known_cgroup {
	uint64_t key;
	char *path;
	uint64_t gone_ns;
	bool seen;
};

int pt_cgroups_add(struct pt_cgroups *cgroups, uint64_t id, const char *path)
{
	struct pt_known_cgroup *cgroup = pt_table_put(&cgroups->known, &id);
	if (!cgroup)
		return -ENOMEM;

	cgroup->gone_ns = 0;
	cgroup->seen = cgroups->any_seen = true;
	if (cgroup->path) /* No ID is reused, and no cgroup renamed. */
		return 0;

	cgroup->path = strdup(path);
	if (!cgroup->path) {
		pt_table_remove(&cgroups->known, cgroup);
		return -ENOMEM;
	}
	cgroups->path_bytes += strlen(path) + 1;
	return 0;
}

const char *pt_cgroups_path(const struct pt_cgroups *cgroups, uint64_t id)
{
	const struct pt_known_cgroup *cgroup = pt_table_get(&cgroups->known, &id);
	return cgroup ? cgroup->path : NULL;
}

void pt_cgroups_begin_scan(struct pt_cgroups *cgroups)
{
	cgroups->any_seen = false;
	pt_for_each(cgroup, &cgroups->known)
		cgroup->seen = false;
}

void pt_cgroups_end_scan(struct pt_cgroups *cgroups, uint64_t time_ns)
{
	pt_for_each(cgroup, &cgroups->known) {
		if (cgroup->seen || !cgroups->any_seen)
			continue;
		if (!cgroup->gone_ns)
			cgroup->gone_ns = time_ns;
		if (!cgroups->gone_ns)
			cgroups->gone_ns = time_ns;
	}
}

void pt_cgroups_forget(struct pt_cgroups *cgroups, uint64_t time_ns)
{
	size_t kept = 0;

	if (!cgroups->gone_ns || cgroups->gone_ns > time_ns)
		return;
	cgroups->gone_ns = 0;
	pt_for_each(cgroup, &cgroups->known) {
		if (cgroup->gone_ns && cgroup->gone_ns <= time_ns) {
			cgroups->path_bytes -= strlen(cgroup->path) + 1;
			free(cgroup->path);
		} else {
			cgroups->gone_ns = pt_max(cgroups->gone_ns, cgroup->gone_ns);
			cgroups->known.items[kept++] = *cgroup;
		}
	}
	cgroups->known.count = kept;
	pt_table_reindex(&cgroups->known);
}

size_t pt_cgroups_bytes(const struct pt_cgroups *cgroups)
{
	return pt_table_bytes(&cgroups->known) + cgroups->path_bytes;
}

void pt_cgroups_clear(struct pt_cgroups *cgroups)
{
	pt_for_each(cgroup, &cgroups->known)
		free(cgroup->path);
	pt_table_clear(&cgroups->known);
}
