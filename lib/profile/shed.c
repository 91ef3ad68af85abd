#include "profile/shed.h"

/* At PT_SHED_RARE, the share of its event under which a row is rare, as a power of two. */
#define RARE_STACK_SHIFT 16
#define RARE_PID_SHIFT 18
#define RARE_LEAF_SHIFT 22
#define TIDY_MIN_BYTES (64 * PT_KIB)
#define MAX_SPAN_SHARE 24 /* Rewriting takes several times a span's size. */

enum loss {
	LOSE_DEAD = 1,
	LOSE_THREAD = 2,
	LOSE_CALLERS = 4,
	LOSE_PID = 8,
	LOSE_LEAF = 16,
	LOSE_PROCESS = 32,
};

/* What becomes of a context in one step, and how many end up as it. */
struct heir {
	uint32_t key;
	uint32_t reduced, sources;
};

/* A node of callers, and the same by function. */
struct coarsened {
	uint32_t key, node;
};

struct rewrite {
	struct pt_history *history;
	const struct pt_span *span;
	unsigned level;
	PT_TABLE(struct pt_stack_count) stacks;
	PT_TABLE(struct pt_branch_count) branches;
	PT_TABLE(struct heir) heirs;
	PT_TABLE(struct coarsened) coarsened;
};

static void rewrite_clear(struct rewrite *job)
{
	pt_table_clear(&job->stacks);
	pt_table_clear(&job->branches);
	pt_table_clear(&job->heirs);
	pt_table_clear(&job->coarsened);
}

/* The context with less in it, or 0 without memory. */
static uint32_t reduce_context(struct pt_history *history, uint32_t id, unsigned losses)
{
	struct pt_context_key key = pt_context_at(&history->dict, id)->key;

	if (!losses)
		return id;
	if ((losses & LOSE_DEAD) && !pt_table_get(&history->living, &key.tid)) {
		key.tid = PT_NO_PID;
		if (!pt_table_get(&history->living, &key.pid))
			key.pid = PT_NO_PID;
	}
	if (losses & LOSE_THREAD)
		key.tid = PT_NO_PID;
	if (losses & LOSE_PID) {
		key.pid = key.tid = PT_NO_PID;
		key.comm = 0;
	}
	if (losses & LOSE_PROCESS)
		key.process = 0;
	return pt_dictionary_context(&history->dict, &key);
}

static uint32_t coarsen_stack(struct rewrite *job, uint32_t stack)
{
	struct pt_dictionary *dict = &job->history->dict;
	struct pt_node_key key = pt_node_at(dict, stack)->key;
	struct coarsened *callers = pt_table_get(&job->coarsened, &key.parent);
	uint32_t parent = callers ? callers->node : 0;

	if (key.parent && !callers) {
		parent = coarsen_stack(job, key.parent);
		if (!parent || !(callers = pt_table_put(&job->coarsened, &key.parent)))
			return 0;
		callers->node = parent;
	}
	return pt_dictionary_node(dict, parent, pt_dictionary_coarsen(dict, key.location));
}

static int put_stack(struct rewrite *job, const struct pt_stack_count *row)
{
	struct pt_stack_count *sum = row->key.who ? pt_table_put(&job->stacks, &row->key) : NULL;

	if (!sum)
		return -ENOMEM;
	sum->samples += row->samples;
	sum->weight += row->weight;
	return 0;
}

static int put_branch(struct rewrite *job, const struct pt_branch_count *row)
{
	struct pt_branch_count *sum = row->key.who ? pt_table_put(&job->branches, &row->key) : NULL;

	if (!sum)
		return -ENOMEM;
	sum->count += row->count;
	sum->mispredicted += row->mispredicted;
	sum->cycles += row->cycles;
	sum->run_cycles += row->run_cycles;
	return 0;
}

static int read_rows(struct rewrite *job)
{
	struct pt_history *history = job->history;
	const struct pt_span *span = job->span;
	struct pt_unpacker rows = pt_unpack(&span->stacks);
	struct pt_stack_count stack;
	struct pt_branch_count branch;
	unsigned losses = 0;

	if (job->level >= PT_SHED_DEAD && span->last < history->census_window)
		losses = LOSE_DEAD;
	if (job->level >= PT_SHED_FUNCTIONS && span->branches.size)
		losses = LOSE_PID;

	while (pt_unpack_stack(&rows, &stack)) {
		stack.key.who = reduce_context(history, stack.key.who, losses);
		if (job->level >= PT_SHED_FUNCTIONS && stack.key.stack) {
			const struct pt_node *leaf = pt_node_at(&history->dict, stack.key.stack);

			if (!span->level ||
			    !pt_location_at(&history->dict, leaf->key.location)->key.coarse)
				stack.key.stack = coarsen_stack(job, stack.key.stack);
			if (!stack.key.stack)
				return -ENOMEM;
		}
		if (put_stack(job, &stack) < 0)
			return -ENOMEM;
	}
	for (rows = pt_unpack(&span->branches); pt_unpack_branch(&rows, &branch);) {
		branch.key.who = reduce_context(history, branch.key.who, losses);
		if (put_branch(job, &branch) < 0)
			return -ENOMEM;
	}
	return 0;
}

static const struct pt_tally *tally_of(const struct rewrite *job, uint32_t context)
{
	return pt_span_tally(job->span, pt_context_at(&job->history->dict, context)->key.event);
}

static bool is_rare(const struct rewrite *job, uint64_t count, uint64_t total, unsigned shift)
{
	unsigned steps = job->level - PT_SHED_RARE;

	return count && (steps >= shift || count <= total >> (shift - steps));
}

static int find_heirs(struct rewrite *job, unsigned losses)
{
	pt_table_clear(&job->heirs);
	pt_for_each(row, &job->stacks) {
		struct heir *heir = row->samples ? pt_table_put(&job->heirs, &row->key.who) : NULL;

		if (!row->samples || (heir && heir->reduced))
			continue;
		if (!heir || !(heir->reduced = reduce_context(job->history, row->key.who, losses)))
			return -ENOMEM;
		heir = pt_table_put(&job->heirs, &(uint32_t){ heir->reduced });
		if (!heir)
			return -ENOMEM;
		heir->sources++;
	}
	return 0;
}

/* A context that would merge with no other keeps all it has, as filters need it. */
static uint32_t heir_of(const struct rewrite *job, uint32_t context)
{
	const struct heir *own = pt_table_get(&job->heirs, &context);
	const struct heir *heir = own ? pt_table_get(&job->heirs, &own->reduced) : NULL;

	return heir && heir->sources > 1 ? heir->key : context;
}

static int fold_rare_stacks(struct rewrite *job, unsigned losses, unsigned shift)
{
	struct pt_dictionary *dict = &job->history->dict;
	bool of_contexts = !(losses & (LOSE_CALLERS | LOSE_LEAF));

	if (of_contexts && find_heirs(job, losses) < 0)
		return -ENOMEM;
	for (size_t i = 0, count = job->stacks.count; i < count; i++) {
		struct pt_stack_count row = job->stacks.items[i];

		if (!is_rare(job, row.samples, tally_of(job, row.key.who)->samples, shift))
			continue;
		if (of_contexts)
			row.key.who = heir_of(job, row.key.who);
		if (losses & LOSE_LEAF) {
			row.key.stack = 0;
			row.key.flags |= PT_STACK_SHED;
		}
		if ((losses & LOSE_CALLERS) && row.key.stack &&
		    pt_node_at(dict, row.key.stack)->key.parent) {
			row.key.flags |= PT_STACK_SHED;
			row.key.stack = pt_dictionary_node(
				dict, 0, pt_node_at(dict, row.key.stack)->key.location);
			if (!row.key.stack)
				return -ENOMEM;
		}
		job->stacks.items[i].samples = job->stacks.items[i].weight = 0;
		if (put_stack(job, &row) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int fold_rare_branches(struct rewrite *job)
{
	for (size_t i = 0, count = job->branches.count; i < count; i++) {
		struct pt_branch_count row = job->branches.items[i];

		if (!is_rare(job, row.count, tally_of(job, row.key.who)->branches, RARE_LEAF_SHIFT))
			continue;
		job->branches.items[i] = (struct pt_branch_count){ .key = row.key };
		row.key.from = pt_frame_at(row.key.from, PT_NO_OFFSET);
		row.key.to = pt_frame_at(row.key.to, PT_NO_OFFSET);
		row.key.next = row.key.next ? row.key.to : PT_NO_FRAME;
		row.key.type |= PT_BRANCH_EVICTED;
		if (put_branch(job, &row) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int fold_rare_rows(struct rewrite *job)
{
	static const struct {
		unsigned losses, shift;
	} steps[] = {
		{ LOSE_THREAD, RARE_STACK_SHIFT }, { LOSE_CALLERS, RARE_STACK_SHIFT },
		{ LOSE_PID, RARE_PID_SHIFT },	   { LOSE_LEAF, RARE_LEAF_SHIFT },
		{ LOSE_PROCESS, RARE_LEAF_SHIFT },
	};

	for (size_t i = 0; i < PT_COUNT(steps); i++) {
		if (fold_rare_stacks(job, steps[i].losses, steps[i].shift) < 0)
			return -ENOMEM;
	}
	return fold_rare_branches(job);
}

static int compare_stacks(const void *first, const void *second)
{
	const struct pt_stack_key *a = first, *b = second;

	return pt_compare(a->who, b->who) ?: pt_compare(a->stack, b->stack);
}

/* In order of their IDs, rows pack into less than half the room. */
static void write_stacks(struct rewrite *job, bool sorted, struct pt_span *span)
{
	size_t kept = 0;

	pt_for_each(row, &job->stacks) {
		if (row->samples)
			job->stacks.items[kept++] = *row;
	}
	job->stacks.count = kept;
	if (sorted)
		pt_vec_sort(&job->stacks, compare_stacks);
	pt_for_each(row, &job->stacks)
		pt_span_add_stack(span, row);
}

int pt_span_shed(struct pt_history *history, struct pt_span *span, unsigned level)
{
	PT_SCOPED(rewrite) job = { history, span, pt_min(pt_max(level, span->level), PT_SHED_ALL) };
	PT_SCOPED(pt_span) fresh = { .first = span->first, .last = span->last, .level = job.level };

	if (read_rows(&job) < 0 || (job.level >= PT_SHED_RARE && fold_rare_rows(&job) < 0))
		return -ENOMEM;
	write_stacks(&job, job.level >= PT_SHED_RARE, &fresh);
	pt_for_each(row, &job.branches) {
		if (row->count)
			pt_span_add_branch(&fresh, row);
	}
	if (fresh.stacks.error || fresh.branches.error)
		return -ENOMEM;

	struct pt_span stale = *span;
	*span = fresh;
	span->tallies = stale.tallies;
	span->compact_bytes = fresh.stacks.size + fresh.branches.size;
	pt_span_shrink(span);
	fresh = (struct pt_span){ .stacks = stale.stacks, .branches = stale.branches };
	return 0;
}

int pt_spans_sum(struct pt_history *history, const struct pt_span *spans, size_t count,
		 bool with_stacks, struct pt_span *sum)
{
	PT_SCOPED(rewrite) job = { history };
	struct pt_stack_count row;

	for (size_t i = 0; i < count; i++) {
		for (struct pt_unpacker rows = pt_unpack(&spans[i].stacks);
		     pt_unpack_stack(&rows, &row);) {
			row.key.who = reduce_context(history, row.key.who, LOSE_PID);
			row.key.stack = with_stacks ? row.key.stack : 0;
			if (put_stack(&job, &row) < 0)
				return -ENOMEM;
		}
	}
	write_stacks(&job, true, sum);
	pt_span_shrink(sum);
	return sum->stacks.error ? -ENOMEM : 0;
}

int pt_span_tidy(struct pt_history *history, struct pt_span *span)
{
	size_t bytes = span->stacks.size + span->branches.size;

	if (!span->compact_bytes) /* One batch has each key once. */
		span->compact_bytes = bytes;
	if (bytes < 2 * span->compact_bytes + TIDY_MIN_BYTES)
		return 0;

	int rc = pt_span_shed(history, span, span->level);
	while (rc == 0 && history->memory_bytes && span->level < PT_SHED_ALL &&
	       span->compact_bytes > history->memory_bytes / MAX_SPAN_SHARE)
		rc = pt_span_shed(history, span, span->level + 1);
	return rc;
}
