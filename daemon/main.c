#include "daemon/daemon.h"

int main(int argc, char **argv)
{
	return pt_daemon_main(argc, argv);
}
