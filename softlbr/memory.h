/* The target's memory as one run sees it: pages are copied on first use, and writes stay in the
 * copies. */
#pragma once

#include "base/util.h"

#define PT_PAGE_BYTES 4096
#define PT_MEMORY_PAGES 512

/* Copies the page at `address`. Returns its PROT_ bits, or 0 if it cannot or must not be read. */
typedef int pt_page_fetcher(void *context, uint64_t address, uint8_t *ret);

struct pt_memory {
	pt_page_fetcher *fetch;
	void *context;
	size_t count;
	uint16_t hints[2048]; /* Where a page was last found, by the low bits of its number. */
	uint64_t numbers[PT_MEMORY_PAGES];
	uint8_t prots[PT_MEMORY_PAGES];
	uint8_t pages[PT_MEMORY_PAGES][PT_PAGE_BYTES];
};

/* Forgets all pages. */
void pt_memory_reset(struct pt_memory *memory, pt_page_fetcher *fetch, void *context);

/* The copy of the byte at `address` and of the rest of its page; NULL unless that allows `prot`. */
uint8_t *pt_memory_at(struct pt_memory *memory, uint64_t address, int prot);

bool pt_memory_read(struct pt_memory *memory, uint64_t address, void *ret, size_t size);
bool pt_memory_write(struct pt_memory *memory, uint64_t address, const void *data, size_t size);

static inline size_t pt_page_rest(uint64_t address)
{
	return PT_PAGE_BYTES - address % PT_PAGE_BYTES;
}
