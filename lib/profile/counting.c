#include "profile/counting.h"

static int name_site(struct pt_counting *counting, struct pt_site *site, const struct pt_task *task)
{
	struct pt_pool *texts = &counting->batch->texts;

	site->pid = task->pid;
	site->tid = task->tid;
	if (pt_pool_add_text(texts, task->comm, &site->comm) < 0 ||
	    pt_pool_add_text(texts, task->process, &site->process) < 0)
		return -ENOMEM;
	return pt_pool_add_text(texts, pt_tasks_cgroup(counting->tasks, site->key.cgroup_id),
				&site->cgroup);
}

static struct pt_site *find_site(struct pt_counting *counting, const struct pt_site_key *key,
				 const struct pt_task *task)
{
	struct pt_batch *batch = counting->batch;

	if (counting->last_site < batch->sites.count &&
	    pt_key_equal(&batch->sites.items[counting->last_site].key, key, sizeof(*key)))
		return &batch->sites.items[counting->last_site];

	struct pt_site *site = pt_table_put(&batch->sites, key);
	if (!site || (!site->tally.samples && name_site(counting, site, task) < 0))
		return NULL;
	counting->last_site = site - batch->sites.items;
	return site;
}

static int count_stack(struct pt_counting *counting, struct pt_site *site, uint64_t weight)
{
	struct pt_batch *batch = counting->batch;
	const struct pt_stack *stack = &counting->stack;
	struct pt_stack_key key = { .who = site - batch->sites.items,
				    .flags = stack->truncated ? PT_STACK_TRUNCATED : 0 };
	size_t known = batch->stacks.entries.count;

	if (pt_pool_add(&batch->stacks, stack->frames, stack->depth * sizeof(pt_frame),
			&key.stack) < 0)
		return -ENOMEM;
	for (size_t i = 0; key.stack > known && i < stack->depth; i++) {
		if (i > 0 &&
		    pt_frame_object(stack->frames[i]) == pt_frame_object(stack->frames[i - 1]))
			continue;
		if (pt_batch_hold(batch, stack->frames[i]) < 0)
			return -ENOMEM;
	}

	struct pt_stack_count *row = pt_table_put(&batch->stack_counts, &key);
	if (!row)
		return -ENOMEM;
	counting->grew |= !row->samples;
	row->samples++;
	row->weight += weight;
	site->tally.samples++;
	site->tally.weight += weight;
	site->tally.truncated += stack->truncated;
	return 0;
}

PT_INLINE struct pt_branch_key key_of(const struct pt_edge *edge, uint32_t who)
{
	return (struct pt_branch_key){ edge->from, edge->to, edge->next, who, edge->type };
}

static int count_edges(struct pt_counting *counting, struct pt_site *site, size_t entries)
{
	struct pt_batch *batch = counting->batch;
	const struct pt_edges *edges = &counting->edges;
	uint32_t who = site - batch->sites.items;

	for (int stage = 0; stage < 2 && pt_table_is_cold(&batch->branch_counts); stage++) {
		for (size_t i = 0; i < edges->count; i++) {
			struct pt_branch_key key = key_of(&edges->edges[i], who);

			pt_table_warm(&batch->branch_counts, &key, stage);
		}
	}
	for (const struct pt_edge *edge = edges->edges; edge < edges->edges + edges->count;
	     edge++) {
		struct pt_branch_key key = key_of(edge, who);
		struct pt_branch_count *row = pt_table_put(&batch->branch_counts, &key);

		if (pt_unlikely(!row))
			return -ENOMEM;
		if (pt_unlikely(!row->count)) {
			counting->grew = true;
			if (pt_batch_hold(batch, edge->from) < 0 ||
			    pt_batch_hold(batch, edge->to) < 0)
				return -ENOMEM;
		}
		row->count++;
		row->mispredicted += edge->mispredicted;
		row->cycles += edge->cycles;
		row->run_cycles += edge->run_cycles;
	}
	site->tally.branches += entries;
	site->tally.branches_skipped += entries - edges->count;
	site->tally.mispredicted += edges->mispredicted;
	site->tally.has_prediction |= edges->has_prediction;
	site->tally.has_cycles |= edges->has_cycles;
	return 0;
}

int pt_count_sample(struct pt_counting *counting, struct pt_unwind_input *input, uint64_t window)
{
	const struct pt_sample *sample = input->sample;
	size_t entries = sample->branches.count;

	input->task = pt_tasks_find_sampled(counting->tasks, input->event, sample);
	if (!input->task)
		return -ENOMEM;

	/* Edges first: a stitched stack changes the unwinder's state, so it must not be retried. */
	int rc = entries ? pt_unwind_edges(counting->unwinder, input, &counting->edges) : 0;
	if (rc == 0)
		rc = pt_unwind_stack(counting->unwinder, input, &counting->stack);
	if (rc < 0)
		return rc;

	struct pt_site_key key = { input->task->serial, sample->cgroup, window, input->event_id };
	struct pt_site *site = find_site(counting, &key, input->task);
	if (!site || count_stack(counting, site, sample->period) < 0)
		return -ENOMEM;
	return entries ? count_edges(counting, site, entries) : 0;
}

int pt_count_lost(struct pt_counting *counting, uint32_t event, uint64_t window, uint64_t count)
{
	struct pt_site_key key = { .task_serial = UINT64_MAX, .window = window, .event = event };
	struct pt_site *site = pt_table_put(&counting->batch->sites, &key);

	if (!site)
		return -ENOMEM;
	site->tally.lost += count;
	return 0;
}
