#include "base/arena.h"

#define MIN_BLOCK (2 * PT_KIB)
#define MAX_BLOCK (64 * PT_KIB)

struct pt_arena_block {
	struct pt_arena_block *older;
	uint64_t size;
	char data[];
};

void *pt_arena_alloc(struct pt_arena *arena, size_t size)
{
	size = pt_round_up(size, 8);
	if (!arena->newest || size > arena->left) {
		size_t block_size =
			pt_max(size, pt_min(pt_max(arena->bytes, MIN_BLOCK), MAX_BLOCK));
		struct pt_arena_block *block = malloc(sizeof(*block) + block_size);
		if (!block)
			return NULL;

		*block = (struct pt_arena_block){ .older = arena->newest, .size = block_size };
		arena->newest = block;
		arena->left = block_size;
		arena->bytes += block_size;
	}

	void *start = arena->newest->data + (arena->newest->size - arena->left);
	arena->left -= size;
	return start;
}

void *pt_arena_copy(struct pt_arena *arena, const void *data, size_t size)
{
	char *copy = pt_arena_alloc(arena, size + 1);
	if (!copy)
		return NULL;
	memcpy(copy, data, size);
	copy[size] = '\0';
	return copy;
}

void pt_arena_clear(struct pt_arena *arena)
{
	while (arena->newest) {
		struct pt_arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	*arena = (struct pt_arena){ 0 };
}
