/* perftap-indexer: reads files that strangers may have written, until its parent is done. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/spawn.h"
#include "privsep/indexer/serve.h"

int main(int argc, char **argv)
{
	struct pt_error err;

	if (argc > 1 || fcntl(PT_SPAWN_FIRST_FD, F_GETFD) < 0) {
		fputs("perftap-indexer is started by perftap and perftapd, not by hand\n", stderr);
		return 2;
	}

	int r = pt_indexer_confine(&err);
	if (r < 0)
		pt_indexer_refuse(PT_SPAWN_FIRST_FD, &err);
	while (r >= 0)
		r = pt_indexer_serve(PT_SPAWN_FIRST_FD);
	_exit(r != -EPIPE); /* Exit handlers would need calls that it has given up. */
}
