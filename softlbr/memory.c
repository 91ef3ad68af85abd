#include "softlbr/memory.h"

#include <sys/mman.h>

void pt_memory_reset(struct pt_memory *memory, pt_page_fetcher *fetch, void *context)
{
	memory->fetch = fetch;
	memory->context = context;
	memory->count = 0;
}

/* Returns the page's index, which is PT_MEMORY_PAGES if there is no room for it. */
static size_t find_or_fetch(struct pt_memory *memory, uint64_t number)
{
	size_t at = 0;

	while (at < memory->count && memory->numbers[at] != number)
		at++;
	if (at == memory->count && at < PT_MEMORY_PAGES) {
		memory->count++;
		memory->numbers[at] = number;
		memory->prots[at] =
			memory->fetch(memory->context, number * PT_PAGE_BYTES, memory->pages[at]);
	}
	return at;
}

uint8_t *pt_memory_at(struct pt_memory *memory, uint64_t address, int prot)
{
	uint64_t number = address / PT_PAGE_BYTES;
	uint16_t *hint = &memory->hints[number % PT_COUNT(memory->hints)];

	if (pt_unlikely(*hint >= memory->count || memory->numbers[*hint] != number)) {
		*hint = find_or_fetch(memory, number);
		if (*hint == PT_MEMORY_PAGES)
			return NULL;
	}
	return memory->prots[*hint] & prot ? memory->pages[*hint] + address % PT_PAGE_BYTES : NULL;
}

bool pt_memory_read(struct pt_memory *memory, uint64_t address, void *ret, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const uint8_t *bytes = pt_memory_at(memory, address + done, PROT_READ);
		if (!bytes)
			return false;
		part = pt_min(size - done, pt_page_rest(address + done));
		memcpy((uint8_t *)ret + done, bytes, part);
	}
	return true;
}

bool pt_memory_write(struct pt_memory *memory, uint64_t address, const void *data, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint8_t *bytes = pt_memory_at(memory, address + done, PROT_WRITE);
		if (!bytes)
			return false;
		part = pt_min(size - done, pt_page_rest(address + done));
		memcpy(bytes, (const uint8_t *)data + done, part);
	}
	return true;
}
