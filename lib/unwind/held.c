#include "unwind/held.h"

#include <xxhash.h>

#include "perf/encode.h"
#include "unwind/machine.h"

#define PIECE_BYTES 512
#define BLOCKED_THREADS 256 /* Those that share an entry are merely offered more often. */

struct pt_held_piece {
	struct pt_held_key key;
	uint32_t refs, size;
	uint8_t bytes[];
};

static struct pt_held_piece *get_piece(struct pt_held *held, const uint8_t *bytes, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, pt_hash_seed);
	const struct pt_held_key key = { hash.low64, hash.high64 };
	struct pt_held_slot *slot = pt_table_put(&held->pieces, &key);

	if (!slot)
		return NULL;
	if (!slot->piece) {
		slot->piece = malloc(sizeof(*slot->piece) + size);
		if (!slot->piece) {
			pt_table_remove(&held->pieces, slot);
			return NULL;
		}
		*slot->piece = (struct pt_held_piece){ .key = key, .size = size };
		memcpy(slot->piece->bytes, bytes, size);
		held->own_bytes += sizeof(*slot->piece) + size;
	}
	slot->piece->refs++;
	return slot->piece;
}

static size_t sample_bytes(const struct pt_held_sample *sample)
{
	return sample->record.capacity + pt_vec_bytes(&sample->pieces);
}

static void release(struct pt_held *held, struct pt_held_sample *sample)
{
	pt_for_each(place, &sample->pieces) {
		struct pt_held_piece *piece = *place;

		if (--piece->refs)
			continue;
		pt_table_remove(&held->pieces, pt_table_get(&held->pieces, &piece->key));
		held->own_bytes -= sizeof(*piece) + piece->size;
		free(piece);
	}
	held->own_bytes -= sample_bytes(sample);
	pt_vec_clear(&sample->pieces);
	pt_buf_clear(&sample->record);
}

/* The cuts are at round addresses, so that they fall alike wherever the top is. */
static int add_pieces(struct pt_held *held, struct pt_held_sample *sample, struct pt_bytes stack,
		      uint64_t top)
{
	if (stack.size && pt_vec_reserve(&sample->pieces, stack.size / PIECE_BYTES + 2) < 0)
		return -ENOMEM;
	for (size_t at = 0, size; at < stack.size; at += size) {
		size = pt_min(PIECE_BYTES - (top + at) % PIECE_BYTES, stack.size - at);

		struct pt_held_piece *piece = get_piece(held, stack.data + at, size);
		if (!piece)
			return -ENOMEM;
		sample->pieces.items[sample->pieces.count++] = piece;
	}
	return 0;
}

int pt_held_add(struct pt_held *held, enum pt_arch arch, uint32_t event,
		const struct pt_layout *layout, const struct pt_sample *sample)
{
	const struct pt_machine *machine = pt_machine_of(arch);
	struct pt_held_sample kept = { event, sample->tid, sample->time_ns, *layout };
	struct pt_sample rest = *sample;

	rest.stack.size = 0;
	pt_sample_encode(layout, &rest, &kept.record);

	int r = add_pieces(held, &kept, sample->stack,
			   pt_machine_register(machine, layout, sample, machine->registers.stack));
	held->own_bytes += sample_bytes(&kept);
	if (r == 0 && !kept.record.error && pt_vec_push(&held->samples, kept) == 0)
		return 0;
	release(held, &kept);
	return -ENOMEM;
}

static int offer(const struct pt_held_sample *kept, struct pt_buf *stack, pt_held_taker *take,
		 void *context)
{
	struct pt_sample sample;

	pt_buf_truncate(stack, 0);
	pt_for_each(place, &kept->pieces)
		pt_buf_add(stack, (*place)->bytes, (*place)->size);

	int r = stack->error
			?: pt_sample_decode(&kept->layout, (const void *)kept->record.data,
					    &sample);
	if (r < 0)
		return r;
	sample.stack = (struct pt_bytes){ (const void *)stack->data, stack->size };
	return take(context, kept->event, &kept->layout, &sample);
}

int pt_held_offer(struct pt_held *held, pt_held_taker *take, void *context)
{
	uint64_t blocked[BLOCKED_THREADS] = { 0 };
	PT_SCOPED(pt_buf) stack = { 0 };
	size_t count = 0;
	int failure = 0;

	pt_for_each(sample, &held->samples) {
		uint64_t *mark = &blocked[sample->tid % BLOCKED_THREADS];
		uint64_t thread = sample->tid + UINT64_C(1);
		int r = failure || *mark == thread ? -EAGAIN : offer(sample, &stack, take, context);

		if (r == -EAGAIN) {
			*mark = thread;
			held->samples.items[count++] = *sample;
		} else {
			failure = r;
			release(held, sample);
		}
	}
	held->samples.count = count;
	if (!count)
		pt_held_clear(held);
	else if (held->pieces.count < held->pieces.base.capacity / 4)
		pt_table_reindex(&held->pieces);
	return failure;
}

size_t pt_held_bytes(const struct pt_held *held)
{
	return held->own_bytes + pt_vec_bytes(&held->samples) + pt_table_bytes(&held->pieces);
}

void pt_held_clear(struct pt_held *held)
{
	pt_for_each(sample, &held->samples)
		release(held, sample);
	pt_vec_clear(&held->samples);
	pt_table_clear(&held->pieces);
}
