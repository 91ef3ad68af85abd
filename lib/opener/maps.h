#pragma once

#include "perf/record.h"

/* Reads a line of /proc/PID/maps, less its newline, as the kernel's MMAP2 record would have it:
 * nameless memory is "//anon". The path borrows from the line. False if it is malformed. */
bool pt_maps_parse_line(char *line, struct pt_mmap *ret);
