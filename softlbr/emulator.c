#include "softlbr/emulator.h"

#include "base/table.h"
#include "softlbr/gather.h"
#include "softlbr/native.h"

/* These bound a stop. The unit of work is a plain instruction. */
#define WORK_PER_BRANCH 96
#define WORK_PER_VECTOR 8

#define GO_ON PT_RUN_FULL
#define BRANCH_TYPE_SHIFT 20

/* It keeps the code that it was made from, so it serves any process, and code that changes. */
struct translation {
	uint64_t key; /* The address. */
	struct pt_op op;
	uint64_t space; /* In which the code cannot change, or 0. */
	uint8_t code[PT_INSTRUCTION_MAX_BYTES];
};

struct pt_emulator {
	struct pt_native *native;
	struct pt_cpu *cpu;
	struct pt_run run; /* Grows down from the end of `branches`. */
	int64_t work_left;
	struct pt_branch branches[PT_RUN_MAX_DEPTH];
	PT_TABLE(struct translation) translations; /* An index is also a snippet's slot. */
	size_t slot;				   /* Of the present instruction. */
	struct pt_memory memory;
};

int pt_emulator_new(struct pt_emulator **ret, struct pt_error *err)
{
	PT_AUTO(pt_emulator) emulator = calloc(1, sizeof(*emulator));
	if (!emulator)
		return pt_fail_memory(err);

	int r = pt_native_new(&emulator->native, err);
	if (r < 0)
		return r;
	pt_gather_init();
	*ret = PT_MOVE(emulator);
	return 0;
}

void pt_emulator_free(struct pt_emulator *emulator)
{
	if (!emulator)
		return;
	pt_native_free(emulator->native);
	pt_memory_clear(&emulator->memory);
	pt_table_clear(&emulator->translations);
	free(emulator);
}

/* Code is mostly met again in the order in which it was first met, which saves a search. */
static struct translation *find_translation(struct pt_emulator *emulator, uint64_t address)
{
	size_t next = emulator->slot + 1;

	if (next < emulator->translations.count &&
	    emulator->translations.items[next].key == address)
		return &emulator->translations.items[next];
	if (emulator->translations.count == PT_NATIVE_SLOTS)
		pt_table_clear(&emulator->translations);
	return pt_table_put(&emulator->translations, &address);
}

/* Makes the translation agree with the code that is there now. */
static bool renew(struct pt_emulator *emulator, struct translation *known)
{
	struct pt_memory *memory = &emulator->memory;
	uint8_t code[PT_INSTRUCTION_MAX_BYTES];
	size_t size = sizeof(code), here = pt_min(size, pt_page_rest(known->key));
	struct pt_snippet snippet;

	if (!pt_memory_at(memory, known->key, PROT_EXEC))
		return false;
	if (!pt_memory_transfer(memory, known->key, code, size, PROT_EXEC))
		size = here;
	if (!known->op.length || known->op.length > size ||
	    memcmp(known->code, code, known->op.length) != 0) {
		pt_op_decode(known->key, code, size, &known->op, &snippet);
		memcpy(known->code, code, known->op.length);
		if (known->op.kind == PT_OP_COMPUTE)
			pt_native_install(emulator->native, emulator->slot, &snippet);
	}

	bool constant =
		known->op.length <= here && pt_memory_at(memory, known->key, PT_PAGE_CONSTANT);
	known->space = constant ? memory->pager.space : 0;
	return true;
}

static const struct pt_op *translate(struct pt_emulator *emulator, uint64_t address)
{
	struct translation *known = find_translation(emulator, address);

	if (!known)
		return NULL;
	emulator->slot = known - emulator->translations.items;
	return known->space == emulator->memory.pager.space || renew(emulator, known) ? &known->op
										      : NULL;
}

static uint64_t address_of(const struct pt_cpu *cpu, const struct pt_op *op)
{
	uint64_t address = op->constant;

	if (op->base != PT_NO_REG)
		address += cpu->gpr[op->base];
	if (op->index != PT_NO_REG)
		address += cpu->gpr[op->index] * op->scale;
	if (op->short_address)
		address = (uint32_t)address;
	if (op->segment != PT_SEGMENT_FLAT)
		address += op->segment == PT_SEGMENT_FS ? cpu->fs_base : cpu->gs_base;
	return address;
}

static enum pt_run_end compute(struct pt_emulator *emulator, const struct pt_op *op)
{
	uint8_t *scratch = pt_native_scratch(emulator->native);
	uint64_t address = op->size ? address_of(emulator->cpu, op) : 0;

	if (op->vector)
		emulator->work_left -= WORK_PER_VECTOR;
	/* Even for a store, which a mask may make partial. */
	if (op->size && !pt_memory_read(&emulator->memory, address, scratch, op->size))
		return PT_RUN_MEMORY;
	if (!pt_native_run(emulator->native, emulator->slot, op->vector, emulator->cpu))
		return PT_RUN_INSTRUCTION;
	if (op->writes && !pt_memory_write(&emulator->memory, address, scratch, op->size))
		return PT_RUN_MEMORY;
	return GO_ON;
}

static enum pt_run_end move_string(struct pt_emulator *emulator, const struct pt_op *op)
{
	uint64_t *gpr = emulator->cpu->gpr;
	uint64_t once = 1, *left = op->repeats ? &gpr[PT_RCX] : &once;
	bool copies = op->kind == PT_OP_COPY_STRING;
	bool backwards = emulator->cpu->flags & PT_FLAG_DIRECTION;
	uint8_t chunk[256];
	/* A copy onto what it has yet to read must go element by element. */
	bool singly = backwards || (copies && gpr[PT_RDI] - gpr[PT_RSI] < sizeof(chunk));
	size_t most = singly ? 1 : sizeof(chunk) / op->size;

	for (size_t i = 0; !copies && i < pt_min(*left, most); i++)
		memcpy(chunk + i * op->size, &gpr[PT_RAX], op->size);
	while (*left) {
		size_t count = pt_min(*left, most), size = count * op->size;
		uint64_t step = backwards ? -size : size;

		if (--emulator->work_left < 0)
			return PT_RUN_TOO_LONG;
		if ((copies && !pt_memory_read(&emulator->memory, gpr[PT_RSI], chunk, size)) ||
		    !pt_memory_write(&emulator->memory, gpr[PT_RDI], chunk, size))
			return PT_RUN_MEMORY;
		gpr[PT_RSI] += copies ? step : 0;
		gpr[PT_RDI] += step;
		*left -= count;
	}
	return GO_ON;
}

static bool holds(unsigned condition, uint64_t flags)
{
	bool zero = flags & PT_FLAG_ZERO, carry = flags & PT_FLAG_CARRY;
	bool sign = flags & PT_FLAG_SIGN, overflow = flags & PT_FLAG_OVERFLOW;
	const bool tests[] = {
		overflow,
		carry,
		zero,
		carry || zero,
		sign,
		flags & PT_FLAG_PARITY,
		sign != overflow,
		zero || sign != overflow,
	};

	return tests[condition / 2] != (condition & 1);
}

static bool read_operand(struct pt_emulator *emulator, const struct pt_op *op, uint64_t *ret)
{
	if (op->source == PT_FROM_MEMORY)
		return pt_memory_read(&emulator->memory, address_of(emulator->cpu, op), ret, 8);
	*ret = op->source == PT_FROM_REGISTER ? emulator->cpu->gpr[op->reg] : op->constant;
	return true;
}

static bool push(struct pt_emulator *emulator, uint64_t value)
{
	return pt_memory_write(&emulator->memory, emulator->cpu->gpr[PT_RSP] -= 8, &value, 8);
}

static bool pop(struct pt_emulator *emulator, uint64_t *ret)
{
	uint64_t top = emulator->cpu->gpr[PT_RSP];

	emulator->cpu->gpr[PT_RSP] += 8;
	return pt_memory_read(&emulator->memory, top, ret, 8);
}

static void branch(struct pt_emulator *emulator, const struct pt_op *op, uint64_t to, uint64_t type)
{
	uint64_t from = emulator->cpu->ip - op->length;

	*--emulator->run.branches = (struct pt_branch){ from, to, type << BRANCH_TYPE_SHIFT };
	emulator->run.count++;
	emulator->cpu->ip = to;
}

/* The instructions that can fail only for want of memory. */
static bool interpret(struct pt_emulator *emulator, const struct pt_op *op)
{
	struct pt_cpu *cpu = emulator->cpu;
	bool direct = op->source == PT_FROM_CONSTANT;
	uint64_t value;

	switch (op->kind) {
	case PT_OP_JUMP_IF:
	case PT_OP_JUMP_IF_NO_COUNT:
		if (op->kind == PT_OP_JUMP_IF ? holds(op->condition, cpu->flags)
					      : !cpu->gpr[PT_RCX])
			branch(emulator, op, op->constant, PERF_BR_COND);
		return true;
	case PT_OP_JUMP:
		if (!read_operand(emulator, op, &value))
			return false;
		branch(emulator, op, value, direct ? PERF_BR_UNCOND : PERF_BR_IND);
		return true;
	case PT_OP_CALL:
		if (!read_operand(emulator, op, &value) || !push(emulator, cpu->ip))
			return false;
		branch(emulator, op, value, direct ? PERF_BR_CALL : PERF_BR_IND_CALL);
		return true;
	case PT_OP_RETURN:
		if (!pop(emulator, &value))
			return false;
		cpu->gpr[PT_RSP] += op->constant;
		branch(emulator, op, value, PERF_BR_RET);
		return true;
	case PT_OP_PUSH:
		return read_operand(emulator, op, &value) && push(emulator, value);
	case PT_OP_POP:
		if (op->source == PT_FROM_REGISTER)
			return pop(emulator, &cpu->gpr[op->reg]);
		return pop(emulator, &value) &&
		       pt_memory_write(&emulator->memory, address_of(cpu, op), &value, 8);
	case PT_OP_LEAVE:
		cpu->gpr[PT_RSP] = cpu->gpr[PT_RBP];
		return pop(emulator, &cpu->gpr[PT_RBP]);
	case PT_OP_GATHER:
		emulator->work_left -= WORK_PER_VECTOR;
		return pt_gather(cpu, &emulator->memory, op, address_of(cpu, op));
	case PT_OP_ADDRESS:
		value = address_of(cpu, op);
		cpu->gpr[op->reg] = op->size == 4 ? (uint32_t)value : value;
		return true;
	default:
		return true;
	}
}

static enum pt_run_end step(struct pt_emulator *emulator)
{
	const struct pt_op *op = translate(emulator, emulator->cpu->ip);

	if (!op)
		return PT_RUN_MEMORY;
	if (--emulator->work_left < 0)
		return PT_RUN_TOO_LONG;
	if (op->kind == PT_OP_UNKNOWN)
		return PT_RUN_INSTRUCTION;
	if (op->kind == PT_OP_SYSCALL)
		return PT_RUN_SYSCALL;

	emulator->cpu->ip += op->length;
	switch (op->kind) {
	case PT_OP_COMPUTE:
		return compute(emulator, op);
	case PT_OP_COPY_STRING:
	case PT_OP_FILL_STRING:
		return move_string(emulator, op);
	default:
		return interpret(emulator, op) ? GO_ON : PT_RUN_MEMORY;
	}
}

void pt_emulator_run(struct pt_emulator *emulator, struct pt_cpu *cpu, const struct pt_pager *pager,
		     size_t depth, struct pt_run *ret)
{
	struct pt_run *run = &emulator->run;

	*run = (struct pt_run){ .branches = emulator->branches + PT_RUN_MAX_DEPTH, .end = GO_ON };
	run->start = cpu->ip;
	emulator->cpu = cpu;
	emulator->work_left = (int64_t)pt_max(depth, 64) * WORK_PER_BRANCH;
	pt_memory_reset(&emulator->memory, pager);

	pt_native_begin(emulator->native, cpu);
	while (run->count < pt_min(depth, PT_RUN_MAX_DEPTH) && run->end == GO_ON)
		run->end = step(emulator);
	pt_native_end(emulator->native);
	*ret = *run;
}
