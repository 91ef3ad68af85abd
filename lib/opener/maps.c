#include "opener/maps.h"

#include <limits.h>
#include <sys/mman.h>

/* The kernel escapes nothing else in a path. */
static void restore_newlines(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

bool pt_maps_parse_line(char *line, struct pt_mmap *ret)
{
	const char *mode = strchr(line, ' ');
	char *at = line;

	if (!mode++ || strnlen(mode, 5) < 5)
		return false;

	/* START-END MODE OFFSET MAJOR:MINOR INODE PATH */
	uint64_t fields[7];
	for (size_t i = 0; i < PT_COUNT(fields); i++) {
		if (at == mode)
			at += 4;
		else
			fields[i] = strtoull(at, &at, i == 6 ? 10 : 16);
		if (*at++ != "-   :  "[i])
			return false;
	}
	at += strspn(at, " ");
	restore_newlines(at);
	*ret = (struct pt_mmap){
		.start = fields[0],
		.length = fields[1] - fields[0],
		.offset = fields[3],
		.major = fields[4],
		.minor = fields[5],
		.inode = fields[6],
		.prot = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
			(mode[2] == 'x' ? PROT_EXEC : 0),
		.flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE,
		.path = *at && !pt_skip_prefix(at, "[anon:") ? at : "//anon",
	};
	if (strlen(ret->path) >= PATH_MAX)
		ret->path = "//toolong"; /* As the kernel's records have it. */
	return true;
}
