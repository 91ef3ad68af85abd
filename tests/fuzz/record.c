/* Any record under any layout. What decodes lies within the record, and survives being encoded. */
#include "perf/encode.h"
#include "tests/fuzz/fuzz.h"

static bool within(const struct perf_event_header *record, const void *data, size_t count,
		   size_t item_size)
{
	size_t offset = (uintptr_t)data - (uintptr_t)record;

	return !count || (offset <= record->size && count <= (record->size - offset) / item_size);
}

static void check_chain(const struct perf_event_header *record, struct pt_chain chain)
{
	require(within(record, chain.ips, chain.depth, sizeof(*chain.ips)));
}

static void check_regs(const struct perf_event_header *record, struct pt_regs regs, uint64_t mask)
{
	require(!regs.abi ||
		within(record, regs.values, __builtin_popcountll(mask), sizeof(*regs.values)));
}

static void check_sample(const struct pt_layout *layout, const struct pt_sample *sample)
{
	const struct perf_event_header *record = sample->record;
	const struct pt_bytes blobs[] = { sample->read, sample->raw, sample->aux, sample->stack };
	const struct pt_branch_stack *branches = &sample->branches;
	struct pt_callchain parts;

	for (size_t i = 0; i < PT_COUNT(blobs); i++)
		require(within(record, blobs[i].data, blobs[i].size, 1));
	require(within(record, branches->entries, branches->count, sizeof(struct pt_branch)));
	require(!branches->counters ||
		within(record, branches->counters, branches->count, sizeof(uint64_t)));
	check_regs(record, sample->regs_user, layout->regs_user_mask);
	check_regs(record, sample->regs_intr, layout->regs_intr_mask);
	check_chain(record, sample->callchain);

	pt_callchain_split(&sample->callchain, sample->misc, &parts);
	check_chain(record, parts.hypervisor);
	check_chain(record, parts.kernel);
	check_chain(record, parts.user);
	check_chain(record, parts.guest_kernel);
	check_chain(record, parts.guest_user);
}

static int recode(const struct pt_layout *layout, const struct perf_event_header *record,
		  struct pt_buf *out)
{
	struct pt_sideband sideband;
	struct pt_sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		if (pt_sample_decode(layout, record, &sample) < 0)
			return -EBADMSG;
		check_sample(layout, &sample);
		/* Whether an index follows an empty stack is told by size, which encoding changes.
		 */
		if (layout->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX &&
		    !sample.branches.count)
			return -ENOTSUP;
		pt_sample_encode(layout, &sample, out);
	} else {
		if (pt_sideband_decode(layout, record, &sideband) < 0)
			return -EBADMSG;
		pt_sideband_encode(layout, &sideband, out);
	}
	return out->error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pt_bytes input = { data, size };
	struct perf_event_attr attr = { .sample_period = 1 };
	PT_SCOPED(pt_buf) once = { 0 };
	PT_SCOPED(pt_buf) twice = { 0 };
	struct pt_layout layout;

	attr.sample_type = take(&input, uint32_t);
	attr.branch_sample_type = take(&input, uint32_t);
	attr.sample_regs_user = take(&input, uint16_t);
	attr.sample_regs_intr = take(&input, uint16_t);
	attr.read_format = take(&input, uint16_t);
	attr.sample_id_all = take(&input, uint16_t) & 1;
	pt_layout_init(&layout, &attr);
	if (input.size < sizeof(struct perf_event_header) || input.size > UINT16_MAX)
		return 0;

	PT_AUTO_FREE struct perf_event_header *record = copy_of(input);
	record->size = input.size;
	if (recode(&layout, record, &once) < 0)
		return 0;
	require(recode(&layout, (const void *)once.data, &twice) == 0);
	require(once.size == twice.size && !memcmp(once.data, twice.data, once.size));
	return 0;
}
