#include "daemon/systemd.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION /* It would be this file, not the caller's. */
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

#include "base/log.h"

#define REPORT_INTERVAL_US 10000000

static void write_to_journal(int priority, const struct pt_log_site *site, const char *message)
{
	sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", priority, "CODE_FILE=%s", site->file,
			"CODE_LINE=%d", site->line, "CODE_FUNC=%s", site->function, "TID=%d",
			gettid(), "SYSLOG_IDENTIFIER=%s", program_invocation_short_name, NULL);
}

void pt_systemd_use_journal(void)
{
	const char *journal = getenv("JOURNAL_STREAM");
	struct stat file;
	char ours[48];

	if (!journal || fstat(STDERR_FILENO, &file) < 0)
		return;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
	if (pt_streq(journal, ours))
		pt_log_set_writer(write_to_journal);
}

int pt_systemd_take_socket(int *ret_fd, struct pt_error *err)
{
	const int fd = SD_LISTEN_FDS_START;

	int count = sd_listen_fds(true);
	if (count == 0)
		return 0;
	if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0)
		return pt_fail(
			err, -EINVAL,
			"perftapd serves only one Unix socket; give its socket unit a single "
			"ListenStream= with a path");
	if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return pt_fail(err, pt_errno(), "cannot use the socket from systemd: %m");
	*ret_fd = fd;
	return 0;
}

void pt_systemd_ready(void)
{
	sd_notify(false, "READY=1");
}

void pt_systemd_reloading(void)
{
	sd_notify(false, "RELOADING=1");
}

void pt_systemd_stopping(void)
{
	sd_notify(false, "STOPPING=1");
}

uint64_t pt_systemd_report_interval_us(void)
{
	uint64_t watchdog_us;

	if (sd_watchdog_enabled(false, &watchdog_us) > 0)
		return pt_min(watchdog_us / 4 + 1, REPORT_INTERVAL_US);
	return getenv("NOTIFY_SOCKET") ? REPORT_INTERVAL_US : 0;
}

void pt_systemd_report(const struct pt_status *status, size_t subscribers, bool healthy)
{
	PT_SCOPED(pt_buf) summary = { 0 };

	pt_status_summarize(status, &summary);
	sd_notifyf(false, "STATUS=%s, %zu subscriber%s%s", pt_buf_text(&summary), subscribers,
		   subscribers == 1 ? "" : "s", healthy ? "\nWATCHDOG=1" : "");
}
