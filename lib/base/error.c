#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void pt_error_set(struct pt_error *err, const char *format, ...)
{
	if (!err)
		return;

	int saved = errno;
	struct pt_error next; /* The arguments may point into `err`. */
	va_list args;

	va_start(args, format);
	vsnprintf(next.message, sizeof(next.message), format, args);
	va_end(args);
	memcpy(err->message, next.message, strlen(next.message) + 1);
	errno = saved;
}
