#include "source/live_scan.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "opener/protocol.h"

#define PIECE_PATIENCE_MS 2000

/* A reader that keeps falling behind must not be slowed further by one scan after another. */
#define REST_FACTOR 20
#define REST_MAX_NS (30 * PT_NS_PER_S)

/* The kernel reports no cgroup's removal: only a scan lets the dead ones be forgotten. */
#define CGROUPS_BETWEEN_SCANS 4096

static int mark(struct pt_sideband_queue *queue, uint32_t type, uint64_t time_ns,
		struct pt_error *err)
{
	struct pt_sideband record = { .type = type, .time_ns = time_ns };

	return pt_sideband_queue_push(queue, &record) < 0 ? pt_fail_memory(err) : 0;
}

int pt_live_scan_ask(struct pt_live_scan *scan, struct pt_opener *opener,
		     struct pt_sideband_queue *queue, struct pt_error *err)
{
	bool first = !scan->under_way, wanted = scan->wanted || scan->repeat_wanted;

	if (scan->asked || (first && (!wanted || pt_now_ns() < scan->not_before_ns)))
		return 0;
	if (first) {
		*scan = (struct pt_live_scan){ .under_way = true,
					       .is_repeat = !scan->wanted,
					       .began_ns = pt_now_ns(),
					       .ended_ns = UINT64_MAX };
		int r = mark(queue, PT_RECORD_SCAN_BEGIN, scan->began_ns, err);
		if (r < 0)
			return r;
	}
	scan->asked = true;
	return pt_opener_scan_ask(opener, first, err);
}

int pt_live_scan_observe(struct pt_live_scan *scan, const struct pt_sideband *sideband)
{
	if (sideband->type == PERF_RECORD_CGROUP && ++scan->new_cgroups >= CGROUPS_BETWEEN_SCANS)
		scan->wanted = true;

	/* A scan goes up the IDs. Once they have wrapped, a parent that it has yet to reach can
	 * have a child that it has passed, and that would inherit no mappings. */
	if (sideband->type == PERF_RECORD_FORK && sideband->pid < sideband->task.parent_pid &&
	    sideband->time_ns < scan->ended_ns && !scan->is_repeat)
		scan->repeat_wanted = true;

	if (!scan->asked ||
	    (sideband->type != PERF_RECORD_COMM && sideband->type != PERF_RECORD_EXIT))
		return 0;

	struct pt_thread_change *change = pt_table_put(&scan->changes, &sideband->tid);
	if (!change)
		return -ENOMEM;
	change->name_ns = pt_max(change->name_ns, sideband->time_ns);
	if (sideband->type == PERF_RECORD_EXIT || (sideband->misc & PERF_RECORD_MISC_COMM_EXEC))
		change->space_ns = pt_max(change->space_ns, sideband->time_ns);
	return 0;
}

/* A pass does not wait for a piece, so a record can come after news that has outdated it. */
static bool is_outdated(const struct pt_live_scan *scan, const struct pt_sideband *record)
{
	const struct pt_thread_change *change = pt_table_get(&scan->changes, &record->tid);

	return change && record->time_ns < (record->type == PERF_RECORD_COMM ? change->name_ns
									     : change->space_ns);
}

static int queue_records(const struct pt_live_scan *scan, const struct pt_buf *records,
			 struct pt_sideband_queue *queue, uint64_t handed_ns, struct pt_error *err)
{
	for (size_t at = 0; at < records->size;) {
		const struct perf_event_header *header = (const void *)(records->data + at);
		struct pt_sideband record;

		if (records->size - at < sizeof(*header) || header->size > records->size - at ||
		    pt_sideband_decode(&pt_scan_layout, header, &record) < 0)
			return pt_fail(err, -EBADMSG, PT_OPENER_PROGRAM " sent a malformed record");
		at += header->size;
		if (is_outdated(scan, &record))
			continue;
		record.time_ns = pt_max(record.time_ns, handed_ns);
		if (pt_sideband_queue_push(queue, &record) < 0)
			return pt_fail_memory(err);
	}
	return 0;
}

int pt_live_scan_take(struct pt_live_scan *scan, struct pt_opener *opener,
		      struct pt_sideband_queue *queue, uint64_t handed_ns, struct pt_error *err)
{
	PT_SCOPED(pt_buf) records = { 0 };

	int more = pt_opener_scan_take(opener, &records, err);
	int r = more < 0 ? more : queue_records(scan, &records, queue, handed_ns, err);
	scan->asked = false;
	pt_table_clear(&scan->changes);
	if (r == 0 && more)
		return 0;

	uint64_t now_ns = pt_now_ns();
	scan->under_way = false;
	scan->ended_ns = now_ns;
	scan->not_before_ns = now_ns + pt_min(REST_FACTOR * (now_ns - scan->began_ns), REST_MAX_NS);
	if (r == 0)
		return mark(queue, PT_RECORD_SCAN_END, now_ns, err);

	/* With no end marked, those that it did not reach are not taken for gone. */
	scan->wanted = true;
	scan->not_before_ns += PT_NS_PER_S;
	return r;
}

int pt_live_scan_now(struct pt_live_scan *scan, struct pt_opener *opener,
		     struct pt_sideband_queue *queue, struct pt_error *err)
{
	struct pollfd answer = { .fd = pt_opener_scan_socket(opener), .events = POLLIN };
	int r;

	scan->wanted = true;
	do {
		r = pt_live_scan_ask(scan, opener, queue, err);
		if (r < 0 || TEMP_FAILURE_RETRY(poll(&answer, 1, PIECE_PATIENCE_MS)) <= 0)
			break;
		r = pt_live_scan_take(scan, opener, queue, 0, err);
	} while (r == 0 && scan->under_way);
	scan->not_before_ns = 0;
	return r;
}

void pt_live_scan_clear(struct pt_live_scan *scan)
{
	pt_table_clear(&scan->changes);
}
