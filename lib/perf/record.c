#include "perf/record.h"

#include <sys/mman.h>

#include "perf/cursor.h"

#define LATE_FIELDS                                                                        \
	(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT_TYPE |        \
	 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR |          \
	 PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE | \
	 PERF_SAMPLE_AUX)

void pt_layout_init(struct pt_layout *layout, const struct perf_event_attr *attr)
{
	memset(layout, 0, sizeof(*layout));
	layout->sample_type = attr->sample_type;
	layout->read_format = attr->read_format;
	layout->branch_sample_type = attr->branch_sample_type;
	layout->regs_user_mask = attr->sample_regs_user;
	layout->regs_intr_mask = attr->sample_regs_intr;
	layout->period = attr->sample_period;
	layout->sample_id_all = attr->sample_id_all;
}

PT_INLINE struct pt_bytes take_read(struct pt_cursor *cur, uint64_t format)
{
	const uint64_t *start = cur->pos;
	uint64_t values = format & PERF_FORMAT_GROUP ? pt_cursor_word(cur) : 1;

	pt_cursor_word_if(cur, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	pt_cursor_word_if(cur, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	pt_cursor_take(cur, values,
		       1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST));
	return (struct pt_bytes){ (const uint8_t *)start, (cur->pos - start) * 8 };
}

/* The payload starts in the word that holds its size. */
PT_INLINE struct pt_bytes take_raw(struct pt_cursor *cur)
{
	struct pt_cursor peek = *cur;
	uint64_t size = (union pt_halves){ pt_cursor_word(&peek) }.first;
	struct pt_bytes field = pt_cursor_bytes(cur, sizeof(uint32_t) + size);

	return field.data ? (struct pt_bytes){ field.data + sizeof(uint32_t), size } : field;
}

PT_INLINE struct pt_regs take_regs(struct pt_cursor *cur, uint64_t mask)
{
	struct pt_regs regs = { .abi = pt_cursor_word(cur) };

	if (regs.abi != PERF_SAMPLE_REGS_ABI_NONE)
		regs.values = pt_cursor_take(cur, __builtin_popcountll(mask), 1);
	return regs;
}

PT_INLINE struct pt_bytes take_stack(struct pt_cursor *cur)
{
	struct pt_bytes stack = pt_cursor_bytes(cur, pt_cursor_word(cur));
	uint64_t valid = pt_cursor_word_if(cur, stack.size);

	cur->bad |= valid > stack.size;
	return (struct pt_bytes){ stack.data, pt_min(valid, stack.size) };
}

/* All that follows the branch stack. */
PT_INLINE void take_tail(struct pt_cursor *cur, const struct pt_layout *layout, uint64_t type,
			 struct pt_sample *s)
{
	s->regs_user = type & PERF_SAMPLE_REGS_USER ? take_regs(cur, layout->regs_user_mask)
						    : (struct pt_regs){ 0 };
	s->stack = type & PERF_SAMPLE_STACK_USER ? take_stack(cur) : (struct pt_bytes){ 0 };
	s->weight = pt_cursor_word_if(cur, type & PERF_SAMPLE_WEIGHT_TYPE);
	s->data_src = pt_cursor_word_if(cur, type & PERF_SAMPLE_DATA_SRC);
	s->transaction = pt_cursor_word_if(cur, type & PERF_SAMPLE_TRANSACTION);
	s->regs_intr = type & PERF_SAMPLE_REGS_INTR ? take_regs(cur, layout->regs_intr_mask)
						    : (struct pt_regs){ 0 };
	s->phys_addr = pt_cursor_word_if(cur, type & PERF_SAMPLE_PHYS_ADDR);
	s->cgroup = pt_cursor_word_if(cur, type & PERF_SAMPLE_CGROUP);
	s->data_page_size = pt_cursor_word_if(cur, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	s->code_page_size = pt_cursor_word_if(cur, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	s->aux = type & PERF_SAMPLE_AUX ? pt_cursor_bytes(cur, pt_cursor_word(cur))
					: (struct pt_bytes){ 0 };
}

/* An empty branch stack has no hw_idx if the driver supplied none. Only the size can tell. */
static bool tail_starts_here(struct pt_cursor cur, const struct pt_layout *layout)
{
	struct pt_sample ignored;

	take_tail(&cur, layout, layout->sample_type, &ignored);
	return !cur.bad && pt_cursor_left(&cur) == 0;
}

PT_INLINE struct pt_branch_stack take_branches(struct pt_cursor *cur,
					       const struct pt_layout *layout)
{
	struct pt_branch_stack stack = { 0 };
	uint64_t count = pt_cursor_word(cur);

	if (layout->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		stack.has_hw_index = count || !tail_starts_here(*cur, layout);
	stack.hw_index = pt_cursor_word_if(cur, stack.has_hw_index);
	stack.entries = pt_cursor_take(cur, count, sizeof(struct pt_branch) / 8);
	stack.count = stack.entries ? count : 0;
	if (layout->branch_sample_type & PT_SAMPLE_BRANCH_COUNTERS)
		stack.counters = pt_cursor_take(cur, count, 1);
	return stack;
}

/* Each member is stored once: clearing the struct first would cost as much as the decoding. */
int pt_sample_decode(const struct pt_layout *layout, const struct perf_event_header *record,
		     struct pt_sample *ret)
{
	const uint64_t type = layout->sample_type;
	struct pt_cursor cur = pt_cursor_of(record);

	ret->record = record;
	ret->misc = record->misc;
	ret->id = pt_cursor_word_if(&cur, type & PERF_SAMPLE_IDENTIFIER);
	ret->ip = pt_cursor_word_if(&cur, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID)
		pt_cursor_halves(&cur, &ret->pid, &ret->tid);
	else
		ret->pid = ret->tid = PT_NO_PID;
	ret->time_ns = pt_cursor_word_if(&cur, type & PERF_SAMPLE_TIME);
	ret->addr = pt_cursor_word_if(&cur, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		ret->id = pt_cursor_word(&cur);
	ret->stream_id = pt_cursor_word_if(&cur, type & PERF_SAMPLE_STREAM_ID);
	ret->cpu = (union pt_halves){ pt_cursor_word_if(&cur, type & PERF_SAMPLE_CPU) }.first;
	ret->period = type & PERF_SAMPLE_PERIOD ? pt_cursor_word(&cur) : layout->period;
	ret->read = type & PERF_SAMPLE_READ ? take_read(&cur, layout->read_format)
					    : (struct pt_bytes){ 0 };
	ret->callchain =
		type & PERF_SAMPLE_CALLCHAIN ? pt_cursor_chain(&cur) : (struct pt_chain){ 0 };
	ret->raw = type & PERF_SAMPLE_RAW ? take_raw(&cur) : (struct pt_bytes){ 0 };
	ret->branches = type & PERF_SAMPLE_BRANCH_STACK ? take_branches(&cur, layout)
							: (struct pt_branch_stack){ 0 };

	/* Most layouts have none of the late fields, and the mask lets the compiler know. */
	if (type & LATE_FIELDS)
		take_tail(&cur, layout, type, ret);
	else
		take_tail(&cur, layout, type & PERF_SAMPLE_CGROUP, ret);
	return cur.bad ? -EBADMSG : 0;
}

/* Decodes the end of the record, and leaves `body` with the rest. */
static void take_trailer(struct pt_cursor *body, uint64_t type, struct pt_sideband *ret)
{
	size_t words = __builtin_popcountll(type & PT_TRAILER_FIELDS);

	if (words > pt_cursor_left(body)) {
		body->bad = true;
		return;
	}

	struct pt_cursor cur = { body->end - words, body->end };
	body->end = cur.pos;
	if (type & PERF_SAMPLE_TID)
		pt_cursor_halves(&cur, &ret->pid, &ret->tid);
	ret->time_ns = pt_cursor_word_if(&cur, type & PERF_SAMPLE_TIME);
	ret->id = pt_cursor_word_if(&cur, type & PERF_SAMPLE_ID);
	pt_cursor_word_if(&cur, type & PERF_SAMPLE_STREAM_ID);
	ret->cpu = (union pt_halves){ pt_cursor_word_if(&cur, type & PERF_SAMPLE_CPU) }.first;
	if (type & PERF_SAMPLE_IDENTIFIER)
		ret->id = pt_cursor_word(&cur);
}

static void take_build_id(struct pt_cursor *cur, struct pt_build_id *ret)
{
	const uint8_t *field = pt_cursor_take(cur, 1, 3);

	if (!field || field[0] > PT_BUILD_ID_MAX) {
		cur->bad = true;
		return;
	}
	ret->size = field[0];
	memcpy(ret->bytes, field + 4, ret->size);
}

static void take_mmap(struct pt_cursor *cur, struct pt_sideband *ret)
{
	struct pt_mmap *map = &ret->mmap;

	pt_cursor_halves(cur, &ret->pid, &ret->tid);
	map->start = pt_cursor_word(cur);
	map->length = pt_cursor_word(cur);
	map->offset = pt_cursor_word(cur);
	if (ret->type == PERF_RECORD_MMAP) {
		map->prot = PROT_READ | (ret->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
	} else {
		if (ret->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			take_build_id(cur, &map->build_id);
		} else {
			pt_cursor_halves(cur, &map->major, &map->minor);
			map->inode = pt_cursor_word(cur);
			map->generation = pt_cursor_word(cur);
		}
		pt_cursor_halves(cur, &map->prot, &map->flags);
	}
	map->path = pt_cursor_text(cur);
}

static void take_ksymbol(struct pt_cursor *cur, struct pt_sideband *ret)
{
	uint16_t kind[2];
	uint32_t both;

	ret->ksymbol.start = pt_cursor_word(cur);
	pt_cursor_halves(cur, &ret->ksymbol.length, &both);
	memcpy(kind, &both, sizeof(kind));
	ret->ksymbol.type = kind[0];
	ret->ksymbol.flags = kind[1];
	ret->ksymbol.name = pt_cursor_text(cur);
}

int pt_sideband_decode(const struct pt_layout *layout, const struct perf_event_header *record,
		       struct pt_sideband *ret)
{
	const uint64_t trailer = layout->sample_id_all ? layout->sample_type : 0;
	struct pt_cursor cur = pt_cursor_of(record);
	uint64_t body_time_ns = 0;

	memset(ret, 0, sizeof(*ret));
	ret->type = record->type;
	ret->misc = record->misc;
	ret->pid = ret->tid = PT_NO_PID;
	take_trailer(&cur, trailer, ret);

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(&cur, ret);
		break;
	case PERF_RECORD_COMM:
		pt_cursor_halves(&cur, &ret->pid, &ret->tid);
		ret->comm.name = pt_cursor_text(&cur);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		pt_cursor_halves(&cur, &ret->pid, &ret->task.parent_pid);
		pt_cursor_halves(&cur, &ret->tid, &ret->task.parent_tid);
		body_time_ns = pt_cursor_word(&cur);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		ret->lost.id = record->type == PERF_RECORD_LOST ? pt_cursor_word(&cur) : ret->id;
		ret->lost.count = pt_cursor_word(&cur);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		body_time_ns = pt_cursor_word(&cur);
		ret->throttle.id = pt_cursor_word(&cur);
		ret->throttle.stream_id = pt_cursor_word(&cur);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		pt_cursor_halves(&cur, &ret->other_task.pid, &ret->other_task.tid);
		break;
	case PERF_RECORD_KSYMBOL:
		take_ksymbol(&cur, ret);
		break;
	case PERF_RECORD_CGROUP:
		ret->cgroup.id = pt_cursor_word(&cur);
		ret->cgroup.path = pt_cursor_text(&cur);
		break;
	case PT_RECORD_CALLCHAIN_DEFERRED:
		ret->deferred.cookie = pt_cursor_word(&cur);
		ret->deferred.chain = pt_cursor_chain(&cur);
		break;
	default:
		break;
	}
	if (!(trailer & PERF_SAMPLE_TIME))
		ret->time_ns = body_time_ns;
	return cur.bad ? -EBADMSG : 0;
}

static uint64_t marker_of_level(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
		return PERF_CONTEXT_HV;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return PERF_CONTEXT_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return PERF_CONTEXT_GUEST_USER;
	default:
		return PERF_CONTEXT_USER;
	}
}

static struct pt_chain *part_after(struct pt_callchain *parts, uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_HV:
		return &parts->hypervisor;
	case PERF_CONTEXT_KERNEL:
		return &parts->kernel;
	case PERF_CONTEXT_USER:
		return &parts->user;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		return &parts->guest_kernel;
	case PERF_CONTEXT_GUEST_USER:
		return &parts->guest_user;
	default:
		return NULL;
	}
}

void pt_callchain_split(const struct pt_chain *chain, uint16_t misc, struct pt_callchain *ret)
{
	static const struct pt_callchain empty;
	const uint64_t *ips = chain->ips;
	const size_t depth = chain->depth;
	uint64_t marker = marker_of_level(misc);

	*ret = empty;
	for (size_t at = 0; at < depth;) {
		if (ips[at] >= PERF_CONTEXT_MAX) {
			marker = ips[at++];
			ret->ends_on_marker = at == depth;
			if (marker == PT_CONTEXT_USER_DEFERRED && at < depth)
				ret->deferred_cookie = ips[at++];
			continue;
		}

		size_t start = at;
		while (at < depth && ips[at] < PERF_CONTEXT_MAX)
			at++;

		/* Of a level that comes twice, the part nearer the leaf counts. */
		struct pt_chain *part = part_after(ret, marker);
		if (part && !part->depth)
			*part = (struct pt_chain){ ips + start, at - start };
	}
}
