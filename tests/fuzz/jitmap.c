/* A JIT's map, read whole and as it grows, and then trimmed. */
#include "symbol/jitmap.h"
#include "tests/fuzz/fuzz.h"

static void check_map(struct pt_jit_map *map)
{
	uint64_t end = 0;

	pt_for_each(function, &map->functions) {
		require(end <= function->start && function->start < function->end);
		require(strlen(function->name) < map->bytes);
		end = function->end;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PT_SCOPED(pt_jit_map) whole = { 0 };
	PT_SCOPED(pt_jit_map) grown = { 0 };
	const char *text = (const char *)data;

	require(pt_jit_map_add(&whole, text, size) == 0);
	check_map(&whole);
	for (size_t written = 0; written < size;) {
		written = pt_min(size, written + 1 + data[written]);
		require(pt_jit_map_add(&grown, text + grown.read_bytes,
				       written - grown.read_bytes) == 0);
	}

	require(whole.read_bytes == grown.read_bytes && whole.bytes == grown.bytes);
	require(whole.functions.count == grown.functions.count);
	pt_for_each(function, &whole.functions) {
		const struct pt_jit_function *same = pt_jit_map_find(&grown, function->end - 1);

		require(same && same->start == function->start &&
			pt_streq(same->name, function->name));
	}

	size_t limit = whole.bytes / 2;
	pt_jit_map_find(&whole, 0x1000);
	pt_jit_map_trim(&whole, limit, &(struct pt_jit_range){ 0x800, 0x2000 }, 1);
	check_map(&whole);
	require(whole.bytes <= limit);
	return 0;
}
