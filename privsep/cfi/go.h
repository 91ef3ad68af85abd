/* The table of functions that Go's runtime reads, and that a stripped program therefore keeps. */
#pragma once

#include "privsep/cfi/elf.h"
#include "privsep/cfi/reader.h"

/* It borrows from the file. */
struct pt_go_function {
	uint64_t address, size;
	const char *name;
	struct pt_cfi_reader frame_sizes;
	uint8_t instruction_bytes; /* The unit of their lengths. */
	bool switches_stacks;	   /* Its frame need not be where the stack pointer is. */
};

typedef int pt_go_function_visitor(void *context, const struct pt_go_function *function);

/* Visits those of a 64-bit program of Go 1.18 or later. Returns 0 or the visitor's failure. */
int pt_go_functions(Elf *elf, pt_go_function_visitor *visit, void *context);

/* From `offset` on, the function has put so many bytes on the stack. */
typedef void pt_go_frame_visitor(void *context, uint64_t offset, int32_t frame_bytes);

void pt_go_frames(const struct pt_go_function *function, pt_go_frame_visitor *visit, void *context);
