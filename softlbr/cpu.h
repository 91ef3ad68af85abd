/* A copy of a thread's registers. */
#pragma once

#include <stdalign.h>

#include "base/util.h"

/* In the order of their encoding. */
enum {
	PT_RAX,
	PT_RCX,
	PT_RDX,
	PT_RBX,
	PT_RSP,
	PT_RBP,
	PT_RSI,
	PT_RDI,
	PT_GPRS = 16
};

enum {
	PT_FLAG_CARRY = 1 << 0,
	PT_FLAG_PARITY = 1 << 2,
	PT_FLAG_ADJUST = 1 << 4,
	PT_FLAG_ZERO = 1 << 6,
	PT_FLAG_SIGN = 1 << 7,
	PT_FLAG_DIRECTION = 1 << 10,
	PT_FLAG_OVERFLOW = 1 << 11,
};

#define PT_XSAVE_HEADER_AT 512 /* Its first byte has a bit for each part that is in use. */

struct pt_cpu {
	uint64_t gpr[PT_GPRS], flags; /* native.c knows these offsets. */
	uint64_t ip, fs_base, gs_base;
	alignas(64) uint8_t xsave[4096]; /* The standard format, up to and with AVX-512. */
};
