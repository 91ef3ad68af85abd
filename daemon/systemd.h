/* What perftapd tells systemd, and takes from it. Outside systemd, all of this does nothing. */
#pragma once

#include "export/reply.h"

/* Sends the log to the journal, with priorities and fields, if standard error leads there. */
void pt_systemd_use_journal(void);

/* Sets `*ret_fd` to the listening socket that systemd passed, or leaves it alone. */
int pt_systemd_take_socket(int *ret_fd, struct pt_error *err);

/* For any thread. A reload ends with "ready". */
void pt_systemd_ready(void);
void pt_systemd_reloading(void);
void pt_systemd_stopping(void);

/* How often to call pt_systemd_report, or 0 if nobody listens. */
uint64_t pt_systemd_report_interval_us(void);
/* Updates the status line, and feeds the watchdog if `healthy`. */
void pt_systemd_report(const struct pt_status *status, size_t subscribers, bool healthy);
