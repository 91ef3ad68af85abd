#include "privsep/opener.h"

int main(int argc, char **argv)
{
	return pt_opener_main(argc, argv);
}
