#include "softlbr/memory.h"

void pt_memory_reset(struct pt_memory *memory, const struct pt_pager *pager)
{
	memory->pager = *pager;
	memory->count = memory->copies = 0;
	if (memory->kept.count > PT_MEMORY_KEPT_PAGES - PT_MEMORY_RUN_PAGES)
		pt_table_clear(&memory->kept);
}

void pt_memory_clear(struct pt_memory *memory)
{
	pt_table_clear(&memory->kept);
}

static struct pt_page load(struct pt_memory *memory, uint64_t number)
{
	const struct pt_kept_page wanted = { .key = { memory->pager.space, number } };
	struct pt_kept_page *kept = pt_table_get(&memory->kept, &wanted.key);

	if (kept)
		return (struct pt_page){ number, memory->kept_bytes[kept - memory->kept.items],
					 kept->prot };

	uint8_t *bytes = memory->run_bytes[memory->copies++];
	int prot = memory->pager.fetch(memory->pager.context, number * PT_PAGE_BYTES, bytes);

	kept = prot & PT_PAGE_CONSTANT ? pt_table_put(&memory->kept, &wanted.key) : NULL;
	if (kept) {
		kept->prot = prot;
		memcpy(memory->kept_bytes[kept - memory->kept.items], bytes, PT_PAGE_BYTES);
	}
	return (struct pt_page){ number, bytes, prot };
}

const struct pt_page *pt_memory_find(struct pt_memory *memory, uint64_t number)
{
	size_t at = 0;

	while (at < memory->count && memory->pages[at].number != number)
		at++;
	if (at == PT_MEMORY_RUN_PAGES)
		return NULL;
	if (at == memory->count)
		memory->pages[memory->count++] = load(memory, number);
	memory->hints[number % PT_COUNT(memory->hints)] = at;
	return &memory->pages[at];
}

bool pt_memory_transfer(struct pt_memory *memory, uint64_t address, void *data, size_t size,
			int prot)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint8_t *bytes = pt_memory_at(memory, address + done, prot);
		if (!bytes)
			return false;

		part = pt_min(size - done, pt_page_rest(address + done));
		if (prot == PROT_WRITE)
			memcpy(bytes, (uint8_t *)data + done, part);
		else
			memcpy((uint8_t *)data + done, bytes, part);
	}
	return true;
}
