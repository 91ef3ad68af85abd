#include "profile/batch.h"

void pt_tally_add(struct pt_tally *sum, const struct pt_tally *tally)
{
	sum->samples += tally->samples;
	sum->weight += tally->weight;
	sum->truncated += tally->truncated;
	sum->lost += tally->lost;
	sum->branches += tally->branches;
	sum->branches_skipped += tally->branches_skipped;
	sum->mispredicted += tally->mispredicted;
	sum->has_prediction |= tally->has_prediction;
	sum->has_cycles |= tally->has_cycles;
}

int pt_report_copy(const struct pt_report *report, struct pt_report *ret)
{
	*ret = *report;
	memset(&ret->events, 0, sizeof(ret->events));
	pt_for_each(event, &report->events) {
		if (pt_vec_push(&ret->events, *event) < 0)
			return -ENOMEM;
	}
	return 0;
}

int pt_batch_hold(struct pt_batch *batch, pt_frame frame)
{
	uint32_t id = pt_frame_object(frame);

	if (id <= PT_OBJECT_ID_KERNEL || pt_table_get(&batch->object_ids, &id))
		return 0;
	if (!pt_table_put(&batch->object_ids, &id))
		return -ENOMEM;
	pt_object_ref(pt_objects_at(batch->objects, id));
	return 0;
}

void pt_batch_free(struct pt_batch *batch)
{
	if (!batch)
		return;
	pt_for_each(id, &batch->object_ids)
		pt_object_unref(pt_objects_at(batch->objects, id->key));
	pt_table_clear(&batch->object_ids);
	pt_pool_clear(&batch->texts);
	pt_pool_clear(&batch->stacks);
	pt_table_clear(&batch->sites);
	pt_table_clear(&batch->stack_counts);
	pt_table_clear(&batch->branch_counts);
	pt_table_clear(&batch->living);
	pt_vec_clear(&batch->report.events);
	free(batch);
}

uint64_t pt_batch_sealed_ms(const struct pt_batch *batch)
{
	return batch->sealed_ms;
}

size_t pt_batch_bytes(const struct pt_batch *batch)
{
	return sizeof(*batch) + pt_pool_bytes(&batch->texts) + pt_pool_bytes(&batch->stacks) +
	       pt_table_bytes(&batch->sites) + pt_table_bytes(&batch->stack_counts) +
	       pt_table_bytes(&batch->branch_counts) + pt_vec_bytes(&batch->report.events);
}
