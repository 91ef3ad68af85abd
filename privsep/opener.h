/* perftap-opener, less main(), so that tests can link it with a fake kernel. */
#pragma once

int pt_opener_main(int argc, char **argv);
