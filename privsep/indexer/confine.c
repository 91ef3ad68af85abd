#include <fcntl.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io.h"
#include "privsep/indexer/serve.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif

/* Not RLIMIT_NOFILE: it also caps the descriptors that all the user's processes have in transit. */
static const struct {
	int resource;
	rlim_t most;
} limits[] = {
#ifndef SANITIZED /* A sanitizer maps terabytes. */
	{ RLIMIT_DATA, 1024 * PT_MIB },
#endif
	{ RLIMIT_FSIZE, 512 * PT_MIB },
	{ RLIMIT_CPU, 60 },
	{ RLIMIT_CORE, 0 },
};

/* It can use the descriptors that it is given, and get no other but a memfd. */
static const int calls[] = {
	SCMP_SYS(read),	   SCMP_SYS(pread64),	   SCMP_SYS(write),	 SCMP_SYS(lseek),
	SCMP_SYS(fstat),   SCMP_SYS(close),	   SCMP_SYS(recvmsg),	 SCMP_SYS(sendmsg),
	SCMP_SYS(brk),	   SCMP_SYS(mmap),	   SCMP_SYS(munmap),	 SCMP_SYS(mremap),
	SCMP_SYS(madvise), SCMP_SYS(memfd_create), SCMP_SYS(exit_group), SCMP_SYS(sigaltstack),
	SCMP_SYS(sysinfo), /* For qsort. */
};

static int filter_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < PT_COUNT(calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	if (r == 0) /* The C library's fstat. */
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
				     SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH));
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				     SCMP_A1(SCMP_CMP_EQ, F_ADD_SEALS));
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

int pt_indexer_confine(struct pt_error *err)
{
	/* Should the service as a whole run out of memory, this is the process to lose. */
	PT_AUTO_FD score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	pt_write_all(score, "1000", 4);

	for (size_t i = 0; i < PT_COUNT(limits); i++) {
		struct rlimit limit;

		getrlimit(limits[i].resource, &limit);
		limit.rlim_cur = limit.rlim_max = pt_min(limit.rlim_max, limits[i].most);
		if (setrlimit(limits[i].resource, &limit) < 0)
			return pt_fail(err, pt_errno(), "cannot limit the indexer: %m");
	}

	cap_t none = cap_init();
	int r = none && cap_set_proc(none) == 0 ? filter_calls() : pt_errno();
	cap_free(none);
	return r < 0 ? pt_fail(err, r, "cannot confine the indexer: %s", strerror(-r)) : 0;
}
