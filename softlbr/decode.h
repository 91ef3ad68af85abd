/* Turns an instruction into what the emulator does for it. */
#pragma once

#include "softlbr/cpu.h"

#define PT_INSTRUCTION_MAX_BYTES 15
#define PT_NO_REG 0xff

enum pt_op_kind {
	PT_OP_UNKNOWN,
	PT_OP_SYSCALL,
	PT_OP_NOTHING,
	PT_OP_COMPUTE, /* Run by the CPU: see struct pt_snippet. */
	PT_OP_JUMP_IF,
	PT_OP_JUMP_IF_NO_COUNT,
	PT_OP_JUMP,
	PT_OP_CALL,
	PT_OP_RETURN,
	PT_OP_PUSH,
	PT_OP_POP,
	PT_OP_LEAVE,
	PT_OP_ADDRESS,
	PT_OP_COPY_STRING,
	PT_OP_FILL_STRING,
	PT_OP_GATHER, /* Or scatter. */
};

/* Where a branch finds its target, and a push its value. */
enum pt_source_kind {
	PT_FROM_CONSTANT,
	PT_FROM_REGISTER,
	PT_FROM_MEMORY
};

enum pt_segment {
	PT_SEGMENT_FLAT,
	PT_SEGMENT_FS,
	PT_SEGMENT_GS
};

struct pt_gather_form {
	uint8_t count, index, index_size;
	uint8_t mask;
	bool bit_mask; /* It is a mask register, not a vector. */
};

struct pt_op {
	uint64_t constant; /* An immediate, a branch's target, or the fixed part of an address. */
	uint8_t kind, length, source;
	uint8_t reg;	   /* The register operand. */
	uint8_t size;	   /* Of the memory operand, a string's element or an address's result. */
	uint8_t condition; /* As in the opcode. */
	uint8_t base, index, scale, segment;
	bool short_address, writes, repeats;
	bool vector; /* Uses registers that only XSAVE holds. */
	struct pt_gather_form gather;
};

/* An instruction that is safe to run anywhere: it touches only registers that struct pt_cpu holds,
 * and memory only through one RIP-relative operand, whose displacement is left to be filled in. */
struct pt_snippet {
	uint8_t bytes[PT_INSTRUCTION_MAX_BYTES + 4];
	uint8_t length;
	uint8_t displacement_at; /* 0 if there is none. */
};

/* `ret_snippet` is set for PT_OP_COMPUTE. Bytes that are no instruction give a length of 0. */
void pt_op_decode(uint64_t address, const uint8_t *bytes, size_t size, struct pt_op *ret,
		  struct pt_snippet *ret_snippet);
