/* perftap-softlbr, on the machines whose code it cannot follow. */
#include "base/log.h"

int main(void)
{
	pt_log(LOG_ERR, "only x86-64 is supported");
	return EXIT_FAILURE;
}
