/* The target's memory as one run sees it: pages are copied on first use, and writes stay in the
 * copies. All zeroes is ready for pt_memory_reset. */
#pragma once

#include <sys/mman.h>

#include "base/table.h"

#define PT_PAGE_BYTES 4096
#define PT_MEMORY_RUN_PAGES 512
#define PT_MEMORY_KEPT_PAGES 2048
#define PT_PAGE_CONSTANT 0x80 /* Beside the PROT_ bits: its copy may serve later runs. */

struct pt_pager {
	/* Copies a page. Returns its PROT_ bits, or 0 if it cannot or must not be read. */
	int (*fetch)(void *context, uint64_t address, uint8_t *ret);
	void *context;
	uint64_t space; /* Not 0. Runs that agree in it share their constant pages. */
};

struct pt_page {
	uint64_t number;
	uint8_t *bytes;
	int prot;
};

struct pt_kept_page {
	struct {
		uint64_t space, number;
	} key;
	int prot;
};

struct pt_memory {
	struct pt_pager pager;
	size_t count, copies;
	uint16_t hints[2048]; /* Where in `pages` one was last found, by its number's low bits. */
	struct pt_page pages[PT_MEMORY_RUN_PAGES];
	PT_TABLE(struct pt_kept_page) kept;
	uint8_t run_bytes[PT_MEMORY_RUN_PAGES][PT_PAGE_BYTES];
	uint8_t kept_bytes[PT_MEMORY_KEPT_PAGES][PT_PAGE_BYTES];
};

/* Starts a run. */
void pt_memory_reset(struct pt_memory *memory, const struct pt_pager *pager);
void pt_memory_clear(struct pt_memory *memory);

/* NULL if the run has used too many pages. */
const struct pt_page *pt_memory_find(struct pt_memory *memory, uint64_t number);
/* Reads or writes, as `prot` says. */
bool pt_memory_transfer(struct pt_memory *memory, uint64_t address, void *data, size_t size,
			int prot);

static inline size_t pt_page_rest(uint64_t address)
{
	return PT_PAGE_BYTES - address % PT_PAGE_BYTES;
}

/* The copy of the byte at `address` and of the rest of its page; NULL unless that allows `prot`. */
PT_INLINE uint8_t *pt_memory_at(struct pt_memory *memory, uint64_t address, int prot)
{
	uint64_t number = address / PT_PAGE_BYTES;
	size_t hint = memory->hints[number % PT_COUNT(memory->hints)];
	const struct pt_page *page = &memory->pages[hint];

	if (pt_unlikely(hint >= memory->count || page->number != number))
		page = pt_memory_find(memory, number);
	return page && page->prot & prot ? page->bytes + address % PT_PAGE_BYTES : NULL;
}

PT_INLINE bool pt_memory_access(struct pt_memory *memory, uint64_t address, void *data, size_t size,
				int prot)
{
	uint8_t *bytes = size <= pt_page_rest(address) ? pt_memory_at(memory, address, prot) : NULL;
	void *to = prot == PROT_WRITE ? bytes : data, *from = prot == PROT_WRITE ? data : bytes;

	/* A call of memcpy would cost more than the rest of a usual instruction. */
	if (bytes && size == 8)
		memcpy(to, from, 8);
	else if (bytes && size == 4)
		memcpy(to, from, 4);
	else if (bytes && size == 1)
		memcpy(to, from, 1);
	else
		return pt_memory_transfer(memory, address, data, size, prot);
	return true;
}

PT_INLINE bool pt_memory_read(struct pt_memory *memory, uint64_t address, void *ret, size_t size)
{
	return pt_memory_access(memory, address, ret, size, PROT_READ);
}

PT_INLINE bool pt_memory_write(struct pt_memory *memory, uint64_t address, void *data, size_t size)
{
	return pt_memory_access(memory, address, data, size, PROT_WRITE);
}
