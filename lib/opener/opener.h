/* The way to the opener: the one process that holds capabilities. It reads the config itself and
 * serves only what that calls for. One thread at a time may use this handle. */
#pragma once

#include <sys/types.h>

#include "event/open.h"

struct pt_opener;

/* Starts the opener, which loads the config; call it before any thread. `pid` is as for
 * pt_plan_new. A wrong config is -EINVAL. */
int pt_opener_new(const struct pt_config_origin *origin, pid_t pid, struct pt_opener **ret,
		  struct pt_error *err);
void pt_opener_free(struct pt_opener *opener);
PT_DEFINE_AUTO(pt_opener);

/* The config in force; valid until the next reload. */
const struct pt_config *pt_opener_config(const struct pt_opener *opener);

/* The socket for the requests of opener/files.h. It stays the opener's, and is independent of the
 * rest of the handle, so another thread may use it. */
int pt_opener_files_socket(const struct pt_opener *opener);

/* Raises this process's limits on descriptors and locked memory as far as it may. */
void pt_raise_limits(void);

/* Raises the limits, then gives up every capability for good: no program that it runs gets any
 * either. The user stays, and root without capabilities still owns root's files, so a service
 * should run as a user of its own. Call it after pt_opener_new and before any thread. */
int pt_drop_privileges(struct pt_error *err);

/* The rest is for the live source. Each gives -EPIPE, and says so, once the opener has died. */

pid_t pt_opener_target(const struct pt_opener *opener);

/* Has `wait`, or NULL, called before each answer about the config or an event is taken. It may
 * work, and take pieces of a scan, until `fd` is readable. */
typedef void pt_opener_waiter(void *context, int fd);
void pt_opener_set_waiter(struct pt_opener *opener, pt_opener_waiter *wait, void *context);

/* Reads the config again, as a draft that the opener owns. Until pt_opener_settle makes it the
 * config in force or drops it, events are opened from the draft. */
int pt_opener_draft(struct pt_opener *opener, const struct pt_config **ret, struct pt_error *err);
void pt_opener_settle(struct pt_opener *opener, bool keep);

/* Whether an event can stay open across a reload. Both sides must agree on it. */
static inline bool pt_same_spec(const struct pt_spec *a, const struct pt_spec *b)
{
	return memcmp((const void *)a, (const void *)b, sizeof(*a)) == 0;
}

/* As pt_plan_is_outdated, for the event of that index in the config in force. */
bool pt_opener_is_outdated(struct pt_opener *opener, size_t index);

/* As pt_plan_open, for the config's event of that index, and as pt_sideband_open. */
int pt_opener_open_event(struct pt_opener *opener, size_t index, unsigned cpu,
			 struct pt_opened *ret, struct pt_error *err);
int pt_opener_open_sideband(struct pt_opener *opener, unsigned cpu, uint32_t watermark_bytes,
			    struct pt_opened *ret, struct pt_error *err);

/* A scan of cgroups and processes comes in pieces of a few milliseconds' work each. Ask for the
 * first or the next, wait until the socket is readable, as it also is once the opener has died,
 * and take it. Taking appends records of pt_scan_layout, and returns 1 if more follow, else 0. */
int pt_opener_scan_ask(struct pt_opener *opener, bool first, struct pt_error *err);
int pt_opener_scan_socket(const struct pt_opener *opener);
int pt_opener_scan_take(struct pt_opener *opener, struct pt_buf *records, struct pt_error *err);
