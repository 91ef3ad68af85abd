/* perftapd, in which the worker's calloc number $FAILING_CALLOC fails. */
#include <sys/prctl.h>

#include "base/util.h"
#include "daemon/daemon.h"

static long countdown;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
	char thread[16] = "";

	prctl(PR_GET_NAME, thread);
	if (pt_streq(thread, "perftapd-worker") && --countdown == 0)
		return NULL;
	return __real_calloc(count, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int main(int argc, char **argv)
{
	countdown = strtol(getenv("FAILING_CALLOC") ?: "0", NULL, 10);
	return pt_daemon_main(argc, argv);
}
