#include "softlbr/gather.h"

#include <cpuid.h>

#define VECTOR_BYTES 64

/* The parts of an XSAVE area. A vector register is spread over as many as three. */
enum {
	LOW_128 = 1,
	HIGH_128 = 2,
	MASKS = 5,
	HIGH_256 = 6,
	UPPER_16 = 7,
	PARTS
};

static struct {
	unsigned at, size;
} parts[PARTS] = { [LOW_128] = { 160, 256 } };

void pt_gather_init(void)
{
	unsigned enabled, unused;

	__asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
	for (unsigned i = HIGH_128; i < PARTS; i++)
		if (enabled >> i & 1)
			__cpuid_count(0xd, i, parts[i].size, parts[i].at, unused, unused);
}

/* A part that is all zeroes is only marked as such, and its bytes are stale. */
static uint8_t *part(struct pt_cpu *cpu, unsigned which)
{
	uint8_t *in_use = &cpu->xsave[PT_XSAVE_HEADER_AT], *bytes = &cpu->xsave[parts[which].at];

	if (!(*in_use >> which & 1))
		memset(bytes, 0, parts[which].size);
	*in_use |= 1 << which;
	return bytes;
}

static uint8_t *lane(struct pt_cpu *cpu, unsigned reg, unsigned offset)
{
	if (reg >= 16)
		return part(cpu, UPPER_16) + (reg - 16) * 64 + offset;
	if (offset >= 32)
		return part(cpu, HIGH_256) + reg * 32 + offset - 32;
	return part(cpu, offset >= 16 ? HIGH_128 : LOW_128) + reg * 16 + offset % 16;
}

static void zero_from(struct pt_cpu *cpu, unsigned reg, unsigned offset)
{
	for (; offset < (parts[HIGH_256].size ? VECTOR_BYTES : 32); offset += 8)
		memset(lane(cpu, reg, offset), 0, 8);
}

static int64_t signed_lane(struct pt_cpu *cpu, unsigned reg, unsigned number, unsigned size)
{
	const void *at = lane(cpu, reg, number * size);
	int64_t wide;
	int32_t narrow;

	memcpy(size == 8 ? (void *)&wide : &narrow, at, size);
	return size == 8 ? wide : narrow;
}

bool pt_gather(struct pt_cpu *cpu, struct pt_memory *memory, const struct pt_op *op, uint64_t base)
{
	const struct pt_gather_form *form = &op->gather;

	if (form->bit_mask && !parts[MASKS].size)
		return false;

	uint8_t *bits = form->bit_mask ? part(cpu, MASKS) + form->mask * 8 : NULL;
	for (unsigned i = 0; i < form->count; i++) {
		uint64_t index = signed_lane(cpu, form->index, i, form->index_size);
		bool wanted = bits ? bits[i / 8] >> i % 8 & 1
				   : signed_lane(cpu, form->mask, i, op->size) < 0;

		if (wanted && !pt_memory_transfer(memory, base + index * op->scale,
						  lane(cpu, op->reg, i * op->size), op->size,
						  op->writes ? PROT_WRITE : PROT_READ))
			return false;
	}
	if (!op->writes)
		zero_from(cpu, op->reg, form->count * op->size);
	if (bits)
		memset(bits, 0, 8);
	else
		zero_from(cpu, form->mask, 0);
	return true;
}
