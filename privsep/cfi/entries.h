/* The entries of .eh_frame and .debug_frame. */
#pragma once

#include "privsep/cfi/elf.h"
#include "privsep/cfi/reader.h"

/* What functions have in common: a CIE. */
struct pt_cfi_common {
	struct pt_cfi_reader program;
	uint64_t code_factor, data_factor, return_register;
	uint8_t address_encoding;
	bool has_augmentation, is_signal_frame, from_debug_frame;
};

/* A function: an FDE. It borrows from the file. */
struct pt_cfi_entry {
	uint64_t address, size;
	struct pt_cfi_reader program;
	struct pt_cfi_common common;
};

typedef int pt_cfi_entry_visitor(void *context, const struct pt_cfi_entry *entry);

/* Visits those of .eh_frame and then those of .debug_frame. Returns 0 or the visitor's failure. */
int pt_cfi_entries(Elf *elf, Elf *debug, pt_cfi_entry_visitor *visit, void *context);
