#include "softlbr/status.h"

#include <signal.h>
#include <stdio.h>

#include "base/io.h"

int pt_thread_file_read(uint32_t tid, const char *name, struct pt_buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", tid, tid, name);
	return pt_read_file(path, out);
}

/* The kernel escapes line breaks in the thread's name, so no field can be forged. */
static const char *field(const struct pt_buf *text, const char *label)
{
	const char *at = strstr(pt_buf_text(text), label);
	return at ? at + strlen(label) : "";
}

int pt_status_read(uint32_t tid, struct pt_status *ret)
{
	PT_SCOPED(pt_buf) text = {};
	char *slash;

	int r = pt_thread_file_read(tid, "status", &text);
	if (r < 0)
		return r;

	uint64_t queued = strtoull(field(&text, "\nSigQ:"), &slash, 10);
	uint64_t limit = *slash ? strtoull(slash + 1, NULL, 10) : 0;
	*ret = (struct pt_status){
		.pid = strtoull(field(&text, "\nTgid:"), NULL, 10),
		.tracer = strtoull(field(&text, "\nTracerPid:"), NULL, 10),
		.threads = strtoull(field(&text, "\nThreads:"), NULL, 10),
		.pending = strtoull(field(&text, "\nSigPnd:"), NULL, 16) |
			   strtoull(field(&text, "\nShdPnd:"), NULL, 16),
		.blocked = strtoull(field(&text, "\nSigBlk:"), NULL, 16),
		.ignored = strtoull(field(&text, "\nSigIgn:"), NULL, 16),
		.caught = strtoull(field(&text, "\nSigCgt:"), NULL, 16),
		.queue_room = limit - pt_min(queued, limit),
		.halted = strchr("TZX", *field(&text, "\nState:\t")),
	};
	return 0;
}

bool pt_status_discards(const struct pt_status *status, int number)
{
	uint64_t by_default = pt_signal_bit(SIGCHLD) | pt_signal_bit(SIGCONT) |
			      pt_signal_bit(SIGURG) | pt_signal_bit(SIGWINCH);

	return (status->ignored | (by_default & ~status->caught)) & ~status->blocked &
	       pt_signal_bit(number);
}
