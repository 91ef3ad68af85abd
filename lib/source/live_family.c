#include "source/live_family.h"

struct pt_relative {
	uint32_t key; /* The thread. */
	uint64_t seen_ns, exit_ns;
};

/* Any record counts, and not only the FORK, which may have been dropped. */
int pt_family_observe(struct pt_family *family, const struct pt_sideband *sideband)
{
	struct pt_relative *thread = pt_table_put(&family->threads, &sideband->tid);

	if (!thread)
		return -ENOMEM;
	if (sideband->type == PERF_RECORD_EXIT)
		thread->exit_ns = pt_max(thread->exit_ns, sideband->time_ns);
	else
		thread->seen_ns = pt_max(thread->seen_ns, sideband->time_ns);
	return 0;
}

/* After its exit, the ID may be a stranger's. */
static bool lived(const struct pt_family *family, uint32_t tid, uint64_t time_ns)
{
	const struct pt_relative *thread = pt_table_get(&family->threads, &tid);

	return thread && (thread->seen_ns > thread->exit_ns || time_ns <= thread->exit_ns);
}

bool pt_family_took(const struct pt_family *family, const struct pt_sample *sample)
{
	return lived(family, sample->tid, sample->time_ns) ||
	       lived(family, sample->pid, sample->time_ns);
}

void pt_family_clear(struct pt_family *family)
{
	pt_table_clear(&family->threads);
}
