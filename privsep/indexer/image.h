/* An ELF file as the indexer reads it, with its separate debug file. */
#pragma once

#include "opener/outline.h"
#include "privsep/cfi/elf.h"
#include "privsep/indexer/draft.h"

struct pt_image {
	Elf *elf, *debug; /* The latter may be NULL. */
	struct pt_outline outline;
};

/* The descriptors stay the caller's, and must outlive the image. */
int pt_image_open(struct pt_image *image, int fd, struct pt_error *err);
/* Ignores a file that fails the checksum of .gnu_debuglink, where there is no build ID. */
void pt_image_add_debug(struct pt_image *image, int fd);
void pt_image_clear(struct pt_image *image);

/* Adds a function by its virtual address, if that is in the file. Returns 0 or -ENOMEM. */
int pt_image_add(const struct pt_image *image, struct pt_draft *draft, uint64_t address,
		 uint64_t size, bool open, const char *name, enum pt_standing standing);

/* All return 0 or -ENOMEM, and leave out what is damaged. */

/* Settles the draft's functions: from symbols, PLT entries and unwind entries. */
int pt_image_functions(const struct pt_image *image, struct pt_draft *draft);
int pt_image_add_plt(const struct pt_image *image, struct pt_draft *draft);
/* The same for a kernel, whose positions count from `anchor`. -ENOENT if it has no such symbol. */
int pt_image_kernel_functions(struct pt_image *image, const char *anchor, struct pt_draft *draft);
int pt_image_lines(const struct pt_image *image, const uint64_t *offsets, size_t count,
		   struct pt_draft *draft);
