/* The user part of a stack from a sample's registers and its copy of the stack: by unwind table
 * where a frame has a rule, and by frame pointer where it has none. */
#include "unwind/machine.h"
#include "unwind/unwinder.h"

/* Code without a rule may use its frame pointer for anything, and what it points at may look like a
 * frame. So a stack that stops within this many frames of taking that chance loses them. */
#define FRAMES_TO_CONFIRM 3

#define PREFETCH_BYTES 4096
#define CACHE_LINE_BYTES 64

struct walk {
	struct pt_trace *trace;
	const struct pt_machine *machine;
	struct pt_bytes copy;
	uint64_t copy_start;
	struct pt_region region;

	uint64_t pc, sp, fp, base;
	bool interrupted;	 /* The frame is not at a call, and all its registers are known: */
	uint64_t signal_context; /* from this address, or if it is 0 from the sample. */

	bool on_trust;	     /* The last step went by frame pointer alone. */
	size_t proven_depth; /* Of the stack before the latest run of such steps, or 0. */
};

PT_INLINE uint64_t load(const struct walk *walk, uint64_t address)
{
	uint64_t at = address - walk->copy_start, value;

	if (pt_unlikely(at >= walk->copy.size || walk->copy.size - at < sizeof(value)))
		return PT_UNKNOWN;
	memcpy(&value, walk->copy.data + at, sizeof(value));
	return value;
}

static uint64_t sampled_register(const struct walk *walk, unsigned number)
{
	const struct pt_unwind_input *input = walk->trace->input;

	return pt_machine_register(walk->machine, input->layout, input->sample, number);
}

static uint64_t interrupted_register(const struct walk *walk, unsigned number)
{
	if (!walk->interrupted || number > walk->machine->pc)
		return PT_UNKNOWN;
	if (!walk->signal_context)
		return sampled_register(walk, number);
	return load(walk, walk->signal_context + 8 * (uint64_t)walk->machine->signal_words[number]);
}

PT_INLINE uint64_t read_register(const struct walk *walk, unsigned number)
{
	const struct pt_cfi_registers *registers = &walk->machine->registers;

	if (number == registers->stack)
		return walk->sp;
	if (number == registers->frame)
		return walk->fp;
	return number == registers->base ? walk->base : interrupted_register(walk, number);
}

static void enter_interrupted(struct walk *walk, uint64_t signal_context)
{
	const struct pt_machine *machine = walk->machine;

	walk->interrupted = true;
	walk->signal_context = signal_context;
	walk->pc = interrupted_register(walk, machine->pc);
	walk->sp = interrupted_register(walk, machine->registers.stack);
	walk->fp = interrupted_register(walk, machine->registers.frame);
	walk->base = interrupted_register(walk, machine->registers.base);
}

/* The caller's value of a register that now holds `current`. */
PT_INLINE uint64_t recover(const struct walk *walk, const struct pt_cfi_rule *rule,
			   enum pt_cfi_column column, uint64_t cfa, uint64_t current)
{
	enum pt_cfi_place place = rule->places[column];
	int32_t operand = rule->operands[column];

	if (place == PT_CFI_UNCHANGED)
		return current;
	if (pt_likely(place == PT_CFI_AT_CFA)) /* Rules stay silent when an epilogue pops it. */
		return walk->interrupted && cfa + operand < walk->sp ? current
								     : load(walk, cfa + operand);
	if (place == PT_CFI_AT_FRAME && walk->fp != PT_UNKNOWN)
		return load(walk, walk->fp + operand);
	return place == PT_CFI_IN_REGISTER ? read_register(walk, operand) : PT_UNKNOWN;
}

/* Whether the frame pointer of a frame with that rule points at the frame's own record. */
static bool keeps_record(const struct pt_machine *machine, const struct pt_cfi_rule *rule)
{
	if (rule->kind != PT_CFI_PLAIN || rule->places[PT_CFI_FRAME] != PT_CFI_AT_CFA ||
	    rule->places[PT_CFI_RETURN] != PT_CFI_AT_CFA ||
	    (int64_t)rule->operands[PT_CFI_RETURN] - rule->operands[PT_CFI_FRAME] != 8)
		return false;
	if (rule->cfa_register == machine->registers.frame)
		return (int64_t)rule->cfa_offset + rule->operands[PT_CFI_FRAME] == 0;
	return !machine->record_below_cfa;
}

PT_INLINE uint64_t find_cfa(const struct walk *walk, const struct pt_cfi_rule *rule)
{
	uint64_t value = read_register(walk, rule->cfa_register);

	if (pt_unlikely(value == PT_UNKNOWN)) {
		if (walk->fp == PT_UNKNOWN || !keeps_record(walk->machine, rule))
			return PT_UNKNOWN;
		return walk->fp - rule->operands[PT_CFI_FRAME];
	}
	value += rule->cfa_offset;
	if (pt_likely(rule->kind == PT_CFI_PLAIN))
		return value;
	value = load(walk, value);
	return value == PT_UNKNOWN ? PT_UNKNOWN : value + rule->cfa_addend;
}

/* The steps move to the caller and return true, or change nothing that the frame pointers need. */
PT_INLINE bool step_by_rule(struct walk *walk, const struct pt_cfi_rule *rule)
{
	uint64_t cfa = find_cfa(walk, rule);

	/* A frame that has made a call takes up some stack. */
	if (cfa == PT_UNKNOWN || (walk->sp != PT_UNKNOWN && cfa < walk->sp + !walk->interrupted))
		return false;

	uint64_t link =
		walk->interrupted ? interrupted_register(walk, walk->machine->link) : PT_UNKNOWN;
	uint64_t pc = recover(walk, rule, PT_CFI_RETURN, cfa, link);
	if (pc == PT_UNKNOWN)
		return false;

	uint64_t fp = recover(walk, rule, PT_CFI_FRAME, cfa, walk->fp);
	walk->base = recover(walk, rule, PT_CFI_BASE, cfa, walk->base);
	walk->pc = pc & walk->machine->return_mask;
	walk->sp = cfa;
	walk->fp = fp;
	walk->interrupted = walk->on_trust = false;
	return true;
}

static bool step_by_frame_pointer(struct walk *walk)
{
	uint64_t fp = walk->fp;

	if (!walk->on_trust)
		walk->proven_depth = walk->trace->stack->depth;
	walk->on_trust = true;
	if (fp % 8 || (walk->sp != PT_UNKNOWN && fp < walk->sp))
		return false;

	uint64_t caller_fp = load(walk, fp), pc = load(walk, fp + 8);
	if (pc == PT_UNKNOWN || caller_fp == fp)
		return false;

	walk->pc = pc & walk->machine->return_mask;
	walk->sp = walk->machine->record_below_cfa ? fp + PT_FRAME_RECORD_BYTES : PT_UNKNOWN;
	walk->fp = caller_fp;
	walk->base = PT_UNKNOWN;
	walk->interrupted = false;
	return true;
}

static bool step_through_signal(struct walk *walk)
{
	if (walk->sp == PT_UNKNOWN)
		return false;
	enter_interrupted(walk, walk->sp + walk->machine->signal_offset);
	walk->on_trust = false;
	return walk->pc != PT_UNKNOWN;
}

/* Adds the frame of `pc` and returns its rule, or NULL if the walk can go no further. */
PT_INLINE const struct pt_cfi_rule *add_caller(struct walk *walk)
{
	struct pt_trace *trace = walk->trace;
	pt_frame frame = pt_resolve(&trace->resolver, &walk->region, PT_LEVEL_USER,
				    walk->pc - !walk->interrupted);

	if (pt_frame_object(frame) == PT_OBJECT_ID_UNKNOWN ||
	    trace->stack->depth == PT_STACK_MAX_FRAMES)
		return NULL;
	pt_trace_push(trace, frame);
	if (trace->resolver.waiting)
		return NULL;

	const struct pt_cfi_rule *rule = pt_trace_rule(trace, frame);
	if (pt_unlikely(rule->kind == PT_CFI_SIGNAL)) /* No call led here. */
		trace->stack->frames[trace->stack->depth - 1] += !walk->interrupted;
	return rule;
}

/* The index in the kernel's chain of the return address in the record at `fp`, or 0. */
static size_t find_in_chain(const struct walk *walk, const struct pt_chain *chain)
{
	uint64_t fp = sampled_register(walk, walk->machine->registers.frame);

	for (size_t index = 1; index < chain->depth && fp != PT_UNKNOWN; index++) {
		if (fp == walk->fp)
			return index;
		if ((load(walk, fp + 8) ^ chain->ips[index]) & walk->machine->return_mask)
			break;
		fp = load(walk, fp);
	}
	return 0;
}

static bool in_go(const struct walk *walk)
{
	return walk->trace->table.header.flags & PT_CFI_NULL_FRAME_IS_ROOT;
}

/* A Go frame that is only a record has a rule by the stack pointer, for its prologue's sake. */
static bool is_in_chain(const struct walk *walk, const struct pt_cfi_rule *rule)
{
	return rule->kind == PT_CFI_NONE || keeps_record(walk->machine, rule) ||
	       (in_go(walk) && rule->cfa_offset == PT_FRAME_RECORD_BYTES &&
		rule->places[PT_CFI_FRAME] == PT_CFI_AT_CFA);
}

/* The kernel followed the frame pointers past the end of the copy. Its chain is the stack for as
 * long as each frame keeps one. Returns whether it reached the root. */
static bool follow_chain(struct walk *walk, const struct pt_cfi_rule *rule)
{
	const struct pt_chain *chain = &walk->trace->chain.user;

	/* Go runs some calls on another stack, which may lie above that of their callers. */
	if ((walk->fp < walk->copy_start && !in_go(walk)) || load(walk, walk->fp + 8) != PT_UNKNOWN)
		return false;

	walk->interrupted = false;
	for (size_t index = find_in_chain(walk, chain); index && index < chain->depth; index++) {
		if (!is_in_chain(walk, rule))
			return false;
		walk->pc = chain->ips[index] & walk->machine->return_mask;
		rule = add_caller(walk);
		if (!rule || rule->kind == PT_CFI_ROOT)
			return rule;
	}
	return false;
}

static bool walk_to_root(struct walk *walk, const struct pt_cfi_rule *rule)
{
	for (; rule; rule = add_caller(walk)) {
		if (pt_likely(rule->kind == PT_CFI_PLAIN || rule->kind == PT_CFI_INDIRECT)) {
			if (!step_by_rule(walk, rule))
				return follow_chain(walk, rule);
		} else if (rule->kind == PT_CFI_NONE) {
			if (!walk->fp && in_go(walk))
				return true;
			if (!step_by_frame_pointer(walk))
				return follow_chain(walk, rule);
		} else if (rule->kind != PT_CFI_SIGNAL || !step_through_signal(walk)) {
			return rule->kind == PT_CFI_ROOT;
		}
	}
	return false;
}

bool pt_trace_stack_copy(struct pt_trace *trace)
{
	const struct pt_sample *sample = trace->input->sample;
	struct pt_stack *stack = trace->stack;
	enum pt_arch arch = trace->unwinder->source->arch;
	struct walk walk = {
		.trace = trace,
		.machine = pt_machine_of(arch),
		.copy = sample->stack,
		.pc = trace->chain.user.depth ? trace->chain.user.ips[0] : PT_UNKNOWN,
	};
	bool walkable = arch != PT_ARCH_OTHER && sample->regs_user.abi == PERF_SAMPLE_REGS_ABI_64;

	if (walkable)
		enter_interrupted(&walk, 0);
	if (walk.pc == PT_UNKNOWN)
		return false;
	walk.copy_start = walk.sp;
	/* Each frame's place depends on the last, so the loads would miss the cache one by one. */
	for (size_t at = 0; at < pt_min(walk.copy.size, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
		__builtin_prefetch(walk.copy.data + at);

	pt_frame leaf = pt_resolve(&trace->resolver, &walk.region, PT_LEVEL_USER, walk.pc);
	if (pt_sample_level(sample) != PT_LEVEL_USER) {
		if (stack->depth == PT_STACK_MAX_FRAMES)
			return false;
		pt_trace_push(trace, leaf);
	}
	if (!walkable || walk.sp == PT_UNKNOWN || trace->resolver.waiting ||
	    pt_frame_object(leaf) == PT_OBJECT_ID_UNKNOWN)
		return false;

	if (walk_to_root(&walk, pt_trace_rule(trace, leaf)))
		return true;
	if (walk.proven_depth && stack->depth < walk.proven_depth + FRAMES_TO_CONFIRM)
		stack->depth = walk.proven_depth;
	return false;
}
