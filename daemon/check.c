#include "daemon/check.h"

#include <stdio.h>

#include "event/open.h"
#include "source/live.h"

int pt_check_config(const struct pt_config_origin *origin, struct pt_error *err)
{
	PT_AUTO(pt_opener) opener = NULL;

	return pt_opener_new(origin, -1, &opener, err);
}

static int print_events(struct pt_source *source, struct pt_error *err)
{
	PT_SCOPED(pt_buf) text = { 0 };

	pt_for_each(event, &source->events) {
		if (text.size)
			pt_buf_add_char(&text, '\n');
		pt_event_describe(event, &text);
	}
	if (text.error)
		return pt_fail_memory(err);
	if (fputs(pt_buf_text(&text), stdout) < 0 || fflush(stdout) != 0)
		return pt_fail(err, pt_errno(), "cannot write to standard output: %m");
	return 0;
}

int pt_check_events(const struct pt_config_origin *origin, struct pt_error *err)
{
	PT_AUTO(pt_opener) opener = NULL;
	PT_AUTO(pt_source) source = NULL;

	int r = pt_opener_new(origin, -1, &opener, err);
	if (r >= 0)
		r = pt_drop_privileges(err);
	if (r < 0)
		return r;

	/* The daemon's own way gives the verdict; after a failure, the tolerant one shows the rest.
	 */
	int verdict = pt_live_open(opener, false, &source, err);
	if (verdict < 0 && pt_live_open(opener, true, &source, NULL) < 0)
		return verdict;
	r = print_events(source, err);
	return r < 0 ? r : verdict;
}
