/* Records, decoded. The decoder sees only bytes: a record is aligned to 8 and `size` bytes long,
 * and what is decoded from it borrows from it. */
#pragma once

#include "base/util.h"
#include "perf/abi.h"

#define PT_RECORD_MAX_BYTES 65536
#define PT_NO_PID UINT32_MAX

/* The fields that sample_id_all appends to every record but a sample, a word each. */
#define PT_TRAILER_FIELDS                                                              \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* All that decides how one event's records are laid out. A plain value. */
struct pt_layout {
	uint64_t sample_type, read_format, branch_sample_type;
	uint64_t regs_user_mask, regs_intr_mask;
	uint64_t period; /* What a sample without PERIOD weighs. */
	bool sample_id_all;
};

enum pt_level {
	PT_LEVEL_USER,
	PT_LEVEL_KERNEL,
	PT_LEVEL_HYPERVISOR,
	PT_LEVEL_GUEST,
	PT_LEVELS,
};

/* Addresses, leaf first, with no markers among them. */
struct pt_chain {
	const uint64_t *ips;
	size_t depth;
};

struct pt_callchain {
	struct pt_chain hypervisor, kernel, user, guest_kernel, guest_user;
	bool ends_on_marker;	  /* The depth limit left no room for the last part. */
	uint64_t deferred_cookie; /* Nonzero if the user part comes in a later record. */
};

struct pt_branch {
	uint64_t from, to, flags;
};

#define PT_BRANCH_SPEC_WRONG_PATH 1

static inline bool pt_branch_mispredicted(const struct pt_branch *branch)
{
	return branch->flags & 1;
}

static inline bool pt_branch_has_prediction(const struct pt_branch *branch)
{
	return branch->flags & 3;
}

static inline unsigned pt_branch_cycles(const struct pt_branch *branch)
{
	return (branch->flags >> 4) & 0xffff;
}

/* A PERF_BR_* value, or 16 + new_type for the extended ones. */
static inline unsigned pt_branch_type(const struct pt_branch *branch)
{
	unsigned type = (branch->flags >> 20) & 15;
	return type == 15 ? 16 + ((branch->flags >> 26) & 15) : type;
}

static inline unsigned pt_branch_spec(const struct pt_branch *branch)
{
	return (branch->flags >> 24) & 3;
}

struct pt_branch_stack {
	const struct pt_branch *entries; /* Newest first. */
	size_t count;
	bool has_hw_index;
	uint64_t hw_index;
	const uint64_t *counters; /* One an entry, or NULL. */
};

struct pt_regs {
	uint64_t abi;		/* PERF_SAMPLE_REGS_ABI_*; with NONE there are no values. */
	const uint64_t *values; /* One for each bit of the layout's mask, lowest first. */
};

struct pt_bytes {
	const uint8_t *data;
	size_t size;
};

/* A field that the layout lacks is zero, except as noted. */
struct pt_sample {
	const struct perf_event_header *record;
	uint16_t misc;
	uint32_t pid, tid; /* Or PT_NO_PID. */
	uint32_t cpu;
	uint64_t id, stream_id, ip, time_ns, addr;
	uint64_t period; /* Or the layout's. */
	uint64_t cgroup;
	struct pt_bytes read, raw, aux;
	struct pt_chain callchain; /* As written, markers included: see pt_callchain_split. */
	struct pt_branch_stack branches;
	struct pt_regs regs_user, regs_intr;
	struct pt_bytes stack; /* Only the valid part. */
	uint64_t weight, data_src, transaction, phys_addr, data_page_size, code_page_size;
};

/* Any record but a sample. `type` is a PERF_RECORD_* value and picks the member of the union. */
struct pt_sideband {
	uint32_t type;
	uint16_t misc;
	uint32_t pid, tid; /* From the body if it has them, else the trailer, else PT_NO_PID. */
	uint32_t cpu;
	uint64_t time_ns, id;
	union {
		struct pt_mmap { /* MMAP and MMAP2 */
			uint64_t start, length, offset;
			uint32_t major, minor;
			uint64_t inode, generation; /* 0 if not given. */
			struct pt_build_id build_id;
			uint32_t prot, flags; /* A plain MMAP tells only of PROT_EXEC. */
			const char *path;
		} mmap;
		struct {
			const char *name;
		} comm;
		struct { /* FORK and EXIT */
			uint32_t parent_pid, parent_tid;
		} task;
		struct { /* LOST and LOST_SAMPLES */
			uint64_t id, count;
		} lost;
		struct { /* THROTTLE and UNTHROTTLE */
			uint64_t id, stream_id;
		} throttle;
		struct { /* SWITCH_CPU_WIDE */
			uint32_t pid, tid;
		} other_task;
		struct {
			uint64_t start;
			uint32_t length;
			uint16_t type, flags;
			const char *name;
		} ksymbol;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
		struct {
			uint64_t cookie;
			struct pt_chain chain;
		} deferred;
	};
};

void pt_layout_init(struct pt_layout *layout, const struct perf_event_attr *attr);

/* Both return 0 or -EBADMSG. Of an unknown type, only the trailer is decoded. */
int pt_sample_decode(const struct pt_layout *layout, const struct perf_event_header *record,
		     struct pt_sample *ret);
int pt_sideband_decode(const struct pt_layout *layout, const struct perf_event_header *record,
		       struct pt_sideband *ret);

/* Addresses before any marker belong to the level that `misc` gives. */
void pt_callchain_split(const struct pt_chain *chain, uint16_t misc, struct pt_callchain *ret);
