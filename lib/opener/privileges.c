#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "opener/opener.h"

void pt_raise_limits(void)
{
	const int resources[] = { RLIMIT_MEMLOCK, RLIMIT_NOFILE };

	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	for (size_t i = 0; i < PT_COUNT(resources); i++) {
		struct rlimit limit;

		if (getrlimit(resources[i], &limit) == 0)
			setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	}
}

int pt_drop_privileges(struct pt_error *err)
{
	/* Rings are mapped, and hotplug brings more of them, long after CAP_IPC_LOCK is gone. */
	pt_raise_limits();

	/* Root regains its capabilities at exec, unless no_new_privs is set. With CAP_SETPCAP, the
	 * bounding set and the secure bits can forbid it too. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return pt_fail(err, pt_errno(), "cannot set no_new_privs: %m");
	cap_set_mode(CAP_MODE_NOPRIV);

	cap_t none = cap_init();
	if (!none)
		return pt_fail_memory(err);
	int r = cap_set_proc(none) < 0 ? pt_fail(err, pt_errno(), "cannot drop capabilities: %m")
				       : 0;
	cap_free(none);
	return r;
}
