/* A file in memory stands for the event, so the ring is mapped as a real one is. */
#include "perf/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include "perf/encode.h"
#include "perf/ids.h"
#include "tests/unit/unit.h"

enum {
	PLAIN,
	BRANCHES
};

static const struct pt_layout layouts[] = {
	[PLAIN] = { .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP, .sample_id_all = true },
	[BRANCHES] = { .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				      PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK,
		       .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX,
		       .sample_id_all = true },
};

static struct pt_ring_scratch scratch;

static void map_ring(struct pt_ring *ring, size_t size)
{
	PT_AUTO_FD fd = memfd_create("ring", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, getpagesize() + size), 0);
	assert_int_equal(pt_ring_map(ring, fd, size), 0);
}

/* As the kernel does: all of the record or, if the tail is in the way, nothing. */
static bool put(struct pt_ring *ring, const void *record, size_t size)
{
	uint64_t head = ring->control->data_head;

	if (head + size - ring->control->data_tail >= ring->size)
		return false;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)ring->data)[(head + i) % ring->size] = ((const uint8_t *)record)[i];
	ring->control->data_head = head + size;
	return true;
}

static unsigned event_of(uint64_t serial)
{
	return serial % 3 ? PLAIN : BRANCHES;
}

/* Everything about a sample follows from its serial number. */
static bool put_sample(struct pt_ring *ring, uint64_t serial)
{
	PT_SCOPED(pt_buf) record = { 0 };
	struct pt_branch entries[32];
	struct pt_sample sample = { .id = 100 + event_of(serial), .ip = serial };

	for (size_t i = 0; i < PT_COUNT(entries); i++)
		entries[i] = (struct pt_branch){ serial + i, ~serial - i, i % 2 };
	sample.branches = (struct pt_branch_stack){ entries, 1 + serial % 32, true, serial % 7 };
	pt_sample_encode(&layouts[event_of(serial)], &sample, &record);
	assert_int_equal(record.error, 0);
	return put(ring, record.data, record.size);
}

static void check_sample(const struct pt_ids *ids, const struct perf_event_header *record,
			 uint64_t serial)
{
	const struct pt_id *id = pt_ids_find(ids, record);
	struct pt_sample sample;

	assert_non_null(id);
	assert_int_equal(id->event, event_of(serial));
	assert_int_equal(pt_sample_decode(&id->layout, record, &sample), 0);
	assert_int_equal(sample.ip, serial);
	assert_int_equal(sample.branches.count, id->event == BRANCHES ? 1 + serial % 32 : 0);
	for (size_t i = 0; i < sample.branches.count; i++) {
		assert_int_equal(sample.branches.entries[i].from, serial + i);
		assert_int_equal(sample.branches.entries[i].to, ~serial - i);
	}
}

static void two_events_share_a_ring_across_wraps(void **state)
{
	PT_SCOPED(pt_ring) ring = { 0 };
	PT_SCOPED(pt_ids) ids = { 0 };
	uint64_t seed = test_seed(), written = 0, taken = 0, copied[2] = { 0 };

	map_ring(&ring, getpagesize());
	for (unsigned i = 0; i < PT_COUNT(layouts); i++)
		assert_int_equal(pt_ids_add(&ids, 100 + i, i, &layouts[i]), 0);

	while (ring.tail < 1000 * ring.size) {
		for (uint64_t n = test_random(&seed) % 60; n && put_sample(&ring, written); n--)
			written++;

		uint64_t at = ring.tail, end = pt_ring_head(&ring);
		for (; at != end; taken++) {
			const struct perf_event_header *header = pt_ring_peek(&ring, at, end);
			assert_non_null(header);

			const struct perf_event_header *record =
				pt_ring_record(&ring, header, &scratch);
			assert_int_equal(record != header,
					 at % ring.size + header->size > ring.size);
			copied[event_of(taken)] += record != header;
			check_sample(&ids, record, taken);
			at += header->size;
		}
		pt_ring_release(&ring, end);
		assert_int_equal(ring.control->data_tail, end);
	}
	assert_int_equal(taken, written);
	assert_true(copied[PLAIN] && copied[BRANCHES]);
}

static void impossible_sizes_are_refused(void **state)
{
	static const struct {
		const char *name;
		uint16_t size;
		bool possible;
	} rows[] = {
		{ "a bare header", 8, true },
		{ "up to the head", 64, true },
		{ "zero", 0, false },
		{ "less than a header", 4, false },
		{ "not whole words", 20, false },
		{ "past the head", 72, false },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		struct perf_event_header words[8] = { { PERF_RECORD_SAMPLE, 0, rows[i].size } };
		PT_SCOPED(pt_ring) ring = { 0 };

		map_ring(&ring, getpagesize());
		assert_true(put(&ring, words, sizeof(words)));
		check_row(rows[i].name,
			  !!pt_ring_peek(&ring, 0, pt_ring_head(&ring)) == rows[i].possible);
	}
}

static void release_tells_when_a_record_may_have_been_dropped(void **state)
{
	static const struct {
		const char *name;
		uint64_t read, written;
		bool crowded;
	} rows[] = {
		{ "empty", 0, 0, false },
		{ "half full", 128 * PT_KIB, 128 * PT_KIB, false },
		{ "no room for the largest record", 200 * PT_KIB, 200 * PT_KIB, true },
		{ "filled during the reading", 8, 255 * PT_KIB, true },
	};

	for (size_t i = 0; i < PT_COUNT(rows); i++) {
		PT_SCOPED(pt_ring) ring = { 0 };

		map_ring(&ring, 256 * PT_KIB);
		ring.control->data_head = rows[i].written;
		check_row(rows[i].name, pt_ring_release(&ring, rows[i].read) == rows[i].crowded);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_events_share_a_ring_across_wraps),
		cmocka_unit_test(impossible_sizes_are_refused),
		cmocka_unit_test(release_tells_when_a_record_may_have_been_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
