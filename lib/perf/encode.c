#include "perf/encode.h"

size_t pt_record_begin(struct pt_buf *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };
	size_t start = out->size;

	pt_buf_add(out, &header, sizeof(header));
	return start;
}

void pt_record_end(struct pt_buf *out, size_t start)
{
	uint16_t size = out->size - start;

	if (!out->error && size != out->size - start)
		out->error = -EFBIG;
	if (!out->error)
		memcpy(out->data + start + offsetof(struct perf_event_header, size), &size,
		       sizeof(size));
}

void pt_encode_padded(struct pt_buf *out, const void *data, size_t size, size_t padded_size)
{
	char *room = pt_buf_extend(out, padded_size);

	if (!room)
		return;
	if (size)
		memcpy(room, data, size);
	memset(room + size, 0, padded_size - size);
}

static void put_if(struct pt_buf *out, bool present, uint64_t word)
{
	if (present)
		pt_encode_u64(out, word);
}

static void put_halves(struct pt_buf *out, uint32_t first, uint32_t second)
{
	pt_encode_u32(out, first);
	pt_encode_u32(out, second);
}

static void put_words(struct pt_buf *out, const void *words, size_t count)
{
	pt_encode_padded(out, words, words ? count * 8 : 0, count * 8);
}

static void put_chain(struct pt_buf *out, const struct pt_chain *chain)
{
	pt_encode_u64(out, chain->depth);
	put_words(out, chain->ips, chain->depth);
}

static void put_sized(struct pt_buf *out, const struct pt_bytes *bytes)
{
	pt_encode_u64(out, pt_round_up(bytes->size, 8));
	pt_encode_padded(out, bytes->data, bytes->size, pt_round_up(bytes->size, 8));
}

static void put_text(struct pt_buf *out, const char *text)
{
	pt_encode_padded(out, text, strlen(text), pt_round_up(strlen(text) + 1, 8));
}

static void put_raw(struct pt_buf *out, const struct pt_bytes *raw)
{
	size_t size = pt_round_up(sizeof(uint32_t) + raw->size, 8) - sizeof(uint32_t);

	pt_encode_u32(out, size);
	pt_encode_padded(out, raw->data, raw->size, size);
}

static void put_branches(struct pt_buf *out, uint64_t type, const struct pt_branch_stack *stack)
{
	pt_encode_u64(out, stack->count);
	if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
		put_if(out, stack->count || stack->has_hw_index, stack->hw_index);
	put_words(out, stack->entries, stack->count * sizeof(struct pt_branch) / 8);
	if (type & PT_SAMPLE_BRANCH_COUNTERS)
		put_words(out, stack->counters, stack->count);
}

static void put_regs(struct pt_buf *out, uint64_t mask, const struct pt_regs *regs)
{
	pt_encode_u64(out, regs->abi);
	if (regs->abi != PERF_SAMPLE_REGS_ABI_NONE)
		put_words(out, regs->values, __builtin_popcountll(mask));
}

void pt_sample_encode(const struct pt_layout *layout, const struct pt_sample *sample,
		      struct pt_buf *out)
{
	const uint64_t type = layout->sample_type;
	size_t start = pt_record_begin(out, PERF_RECORD_SAMPLE, sample->misc);

	put_if(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
	put_if(out, type & PERF_SAMPLE_IP, sample->ip);
	if (type & PERF_SAMPLE_TID)
		put_halves(out, sample->pid, sample->tid);
	put_if(out, type & PERF_SAMPLE_TIME, sample->time_ns);
	put_if(out, type & PERF_SAMPLE_ADDR, sample->addr);
	put_if(out, type & PERF_SAMPLE_ID, sample->id);
	put_if(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
	if (type & PERF_SAMPLE_CPU)
		put_halves(out, sample->cpu, 0);
	put_if(out, type & PERF_SAMPLE_PERIOD, sample->period);
	if (type & PERF_SAMPLE_READ)
		put_words(out, sample->read.data, sample->read.size / 8);
	if (type & PERF_SAMPLE_CALLCHAIN)
		put_chain(out, &sample->callchain);
	if (type & PERF_SAMPLE_RAW)
		put_raw(out, &sample->raw);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		put_branches(out, layout->branch_sample_type, &sample->branches);
	if (type & PERF_SAMPLE_REGS_USER)
		put_regs(out, layout->regs_user_mask, &sample->regs_user);
	if (type & PERF_SAMPLE_STACK_USER) {
		put_sized(out, &sample->stack);
		put_if(out, sample->stack.size, sample->stack.size);
	}
	put_if(out, type & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
	put_if(out, type & PERF_SAMPLE_DATA_SRC, sample->data_src);
	put_if(out, type & PERF_SAMPLE_TRANSACTION, sample->transaction);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_regs(out, layout->regs_intr_mask, &sample->regs_intr);
	put_if(out, type & PERF_SAMPLE_PHYS_ADDR, sample->phys_addr);
	put_if(out, type & PERF_SAMPLE_CGROUP, sample->cgroup);
	put_if(out, type & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
	put_if(out, type & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
	if (type & PERF_SAMPLE_AUX)
		put_sized(out, &sample->aux);
	pt_record_end(out, start);
}

static void put_mmap(struct pt_buf *out, const struct pt_sideband *sideband)
{
	const struct pt_mmap *map = &sideband->mmap;

	put_halves(out, sideband->pid, sideband->tid);
	pt_encode_u64(out, map->start);
	pt_encode_u64(out, map->length);
	pt_encode_u64(out, map->offset);
	if (sideband->type == PERF_RECORD_MMAP2) {
		if (map->build_id.size) {
			pt_encode_padded(out, &map->build_id.size, 1, 4);
			pt_encode_padded(out, map->build_id.bytes, map->build_id.size,
					 PT_BUILD_ID_MAX);
		} else {
			put_halves(out, map->major, map->minor);
			pt_encode_u64(out, map->inode);
			pt_encode_u64(out, map->generation);
		}
		put_halves(out, map->prot, map->flags);
	}
	put_text(out, map->path);
}

static void put_body(struct pt_buf *out, const struct pt_sideband *sideband)
{
	switch (sideband->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		put_mmap(out, sideband);
		break;
	case PERF_RECORD_COMM:
		put_halves(out, sideband->pid, sideband->tid);
		put_text(out, sideband->comm.name);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		put_halves(out, sideband->pid, sideband->task.parent_pid);
		put_halves(out, sideband->tid, sideband->task.parent_tid);
		pt_encode_u64(out, sideband->time_ns);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		put_if(out, sideband->type == PERF_RECORD_LOST, sideband->lost.id);
		pt_encode_u64(out, sideband->lost.count);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		pt_encode_u64(out, sideband->time_ns);
		pt_encode_u64(out, sideband->throttle.id);
		pt_encode_u64(out, sideband->throttle.stream_id);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		put_halves(out, sideband->other_task.pid, sideband->other_task.tid);
		break;
	case PERF_RECORD_KSYMBOL:
		pt_encode_u64(out, sideband->ksymbol.start);
		pt_encode_u32(out, sideband->ksymbol.length);
		pt_buf_add(out, &sideband->ksymbol.type, sizeof(uint16_t));
		pt_buf_add(out, &sideband->ksymbol.flags, sizeof(uint16_t));
		put_text(out, sideband->ksymbol.name);
		break;
	case PERF_RECORD_CGROUP:
		pt_encode_u64(out, sideband->cgroup.id);
		put_text(out, sideband->cgroup.path);
		break;
	case PT_RECORD_CALLCHAIN_DEFERRED:
		pt_encode_u64(out, sideband->deferred.cookie);
		put_chain(out, &sideband->deferred.chain);
		break;
	default:
		break;
	}
}

void pt_sideband_encode(const struct pt_layout *layout, const struct pt_sideband *sideband,
			struct pt_buf *out)
{
	const uint64_t type = layout->sample_id_all ? layout->sample_type : 0;
	uint16_t misc = sideband->misc;

	if (sideband->type == PERF_RECORD_MMAP2) {
		misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
		misc |= sideband->mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
	}

	size_t start = pt_record_begin(out, sideband->type, misc);
	put_body(out, sideband);
	if (type & PERF_SAMPLE_TID)
		put_halves(out, sideband->pid, sideband->tid);
	put_if(out, type & PERF_SAMPLE_TIME, sideband->time_ns);
	put_if(out, type & PERF_SAMPLE_ID, sideband->id);
	put_if(out, type & PERF_SAMPLE_STREAM_ID, sideband->id);
	if (type & PERF_SAMPLE_CPU)
		put_halves(out, sideband->cpu, 0);
	put_if(out, type & PERF_SAMPLE_IDENTIFIER, sideband->id);
	pt_record_end(out, start);
}
