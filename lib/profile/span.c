#include "profile/span.h"

#define MAX_ROW_BYTES 80

static uint8_t *pack_bytes(uint8_t *at, const void *data, size_t size)
{
	memcpy(at, data, size);
	return at + size;
}

static uint8_t *pack_number(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at = value;
	return at + 1;
}

static uint8_t *pack_stack(uint8_t *at, struct pt_packing *last, const struct pt_stack_count *row)
{
	bool has_who = row->key.who != last->who,
	     has_weight = row->weight != row->samples * last->period;
	int64_t step = (int64_t)row->key.stack - last->stack;

	at = pack_number(at, row->samples << PT_ROW_FLAG_BITS | row->key.flags |
				     (has_who ? PT_ROW_HAS_WHO : 0) |
				     (has_weight ? PT_ROW_HAS_WEIGHT : 0));
	at = pack_number(at, (uint64_t)step << 1 ^ (step < 0 ? UINT64_MAX : 0));
	if (has_who)
		at = pack_number(at, row->key.who);
	if (has_weight) {
		at = pack_number(at, row->weight);
		last->period = row->weight / pt_max(row->samples, 1);
	}
	last->who = row->key.who;
	last->stack = row->key.stack;
	return at;
}

void pt_span_add_stack(struct pt_span *span, const struct pt_stack_count *row)
{
	uint8_t bytes[MAX_ROW_BYTES];

	pt_buf_add(&span->stacks, bytes, pack_stack(bytes, &span->packing, row) - bytes);
}

void pt_span_add_branch(struct pt_span *span, const struct pt_branch_count *row)
{
	const struct pt_branch_key *key = &row->key;
	uint8_t bytes[MAX_ROW_BYTES], *at = pack_bytes(bytes, &key->who, sizeof(key->who));

	at = pack_bytes(at, &key->from, sizeof(key->from));
	*at++ = key->type;
	at = pack_number(at, key->to ^ key->from);
	at = pack_number(at, key->next ? key->next - key->to + 1 : 0);
	at = pack_number(at, row->count);
	at = pack_number(at, row->mispredicted);
	at = pack_number(at, row->cycles);
	at = pack_number(at, row->run_cycles);
	pt_buf_add(&span->branches, bytes, at - bytes);
}

/* In place: no row gets longer, so the writing stays behind the reading. */
void pt_span_renumber(struct pt_span *span, const uint32_t *contexts, const uint32_t *nodes)
{
	struct pt_unpacker rows = pt_unpack(&span->stacks);
	uint8_t *at = rows.at;
	struct pt_stack_count stack;
	struct pt_branch_count branch;

	span->packing = (struct pt_packing){ 0 };
	while (pt_unpack_stack(&rows, &stack)) {
		stack.key.who = contexts[stack.key.who];
		stack.key.stack = nodes[stack.key.stack];
		at = pack_stack(at, &span->packing, &stack);
	}
	pt_buf_truncate(&span->stacks, at - (uint8_t *)span->stacks.data);

	rows = pt_unpack(&span->branches);
	for (at = rows.at; pt_unpack_branch(&rows, &branch); at = rows.at)
		pack_bytes(at, &contexts[branch.key.who], sizeof(*contexts));
}

int pt_span_add_tally(struct pt_span *span, uint32_t event, const struct pt_tally *tally)
{
	pt_for_each(known, &span->tallies) {
		if (known->event == event) {
			pt_tally_add(&known->tally, tally);
			return 0;
		}
	}
	return pt_vec_push(&span->tallies, (struct pt_event_tally){ event, *tally });
}

const struct pt_tally *pt_span_tally(const struct pt_span *span, uint32_t event)
{
	static const struct pt_tally nothing;

	pt_for_each(known, &span->tallies) {
		if (known->event == event)
			return &known->tally;
	}
	return &nothing;
}

int pt_span_add_span(struct pt_span *span, const struct pt_span *other)
{
	struct pt_unpacker rows = pt_unpack(&other->stacks);
	struct pt_stack_count row;

	while (pt_unpack_stack(&rows, &row))
		pt_span_add_stack(span, &row);
	if (other->branches.size)
		pt_buf_add(&span->branches, other->branches.data, other->branches.size);
	pt_for_each(known, &other->tallies) {
		if (pt_span_add_tally(span, known->event, &known->tally) < 0)
			return -ENOMEM;
	}
	span->last = other->last;
	span->level = pt_max(span->level, other->level);
	return span->stacks.error || span->branches.error ? -ENOMEM : 0;
}

/* Where that fails, the larger block serves. */
static void *shrink(void *block, size_t *capacity, size_t count, size_t item_size)
{
	void *smaller = block && count ? reallocarray(block, count, item_size) : NULL;

	if (!smaller)
		return block;
	*capacity = count;
	return smaller;
}

void pt_span_shrink(struct pt_span *span)
{
	struct pt_buf *stacks = &span->stacks, *branches = &span->branches;

	stacks->data = shrink(stacks->data, &stacks->capacity, stacks->size + 1, 1);
	branches->data = shrink(branches->data, &branches->capacity, branches->size + 1, 1);
	span->tallies.items = shrink(span->tallies.items, &span->tallies.capacity,
				     span->tallies.count, sizeof(*span->tallies.items));
}

size_t pt_span_bytes(const struct pt_span *span)
{
	return sizeof(*span) + span->stacks.capacity + span->branches.capacity +
	       pt_vec_bytes(&span->tallies);
}

void pt_span_clear(struct pt_span *span)
{
	pt_buf_clear(&span->stacks);
	pt_buf_clear(&span->branches);
	pt_vec_clear(&span->tallies);
}
