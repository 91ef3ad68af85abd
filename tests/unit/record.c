/* The decoder against layouts written out by hand, and against the encoder. */
#include <sys/mman.h>

#include "perf/encode.h"
#include "perf/ids.h"
#include "perf/names.h"
#include "tests/unit/unit.h"

#define S(field) PERF_SAMPLE_##field
#define WORDS(...) .words = { __VA_ARGS__ }, .n_words = PT_COUNT(((uint64_t[]){ __VA_ARGS__ }))
#define HALVES(first, second) ((uint64_t)(second) << 32 | (first))
#define ALL_FIELDS (((uint64_t)S(WEIGHT_STRUCT) << 1) - 1)

/* On the heap and no larger than it says, so that a sanitizer sees any read beyond it. */
static struct perf_event_header *make_record(uint32_t type, uint16_t misc, const void *body,
					     size_t size)
{
	struct perf_event_header *record = malloc(sizeof(*record) + size);

	assert_non_null(record);
	*record = (struct perf_event_header){ type, misc, sizeof(*record) + size };
	memcpy(record + 1, body, size);
	return record;
}

static void test_every_sample_field_in_the_kernels_order(void **state)
{
	const struct pt_layout layout = {
		.sample_type = ALL_FIELDS & ~(uint64_t)S(WEIGHT_STRUCT),
		.read_format = PERF_FORMAT_ID,
		.branch_sample_type = S(BRANCH_HW_INDEX) | PT_SAMPLE_BRANCH_COUNTERS,
		.regs_user_mask = 0x81,
		.regs_intr_mask = 0x4,
	};
	/* clang-format off */
	const uint64_t words[] = {
		1, 2, HALVES(3, 4), 5, 6, 1, 7, 8, 9,	/* IDENTIFIER to PERIOD */
		10, 1,					/* READ */
		2, 11, 12,				/* CALLCHAIN */
		HALVES(4, 13),				/* RAW */
		1, 14, 15, 16, 17, 18,			/* BRANCH_STACK */
		2, 19, 20,				/* REGS_USER */
		16, 21, 22, 9,				/* STACK_USER */
		23, 24, 25,				/* WEIGHT to TRANSACTION */
		1, 26,					/* REGS_INTR */
		27, 28, 29, 30,				/* PHYS_ADDR to CODE_PAGE_SIZE */
		8, 31,					/* AUX */
	};
	/* clang-format on */
	PT_AUTO_FREE struct perf_event_header *record =
		make_record(PERF_RECORD_SAMPLE, 0, words, sizeof(words));
	struct pt_sample s;

	assert_int_equal(pt_sample_decode(&layout, record, &s), 0);

	const struct pt_branch *branch = s.branches.entries;
	/* clang-format off */
	const uint64_t counting[] = {
		s.id, s.ip, s.pid, s.tid, s.time_ns, s.addr, s.stream_id, s.cpu, s.period,
		s.read.data[0], s.callchain.ips[0], s.callchain.ips[1], s.raw.data[0],
		s.branches.hw_index, branch->from, branch->to, branch->flags, s.branches.counters[0],
		s.regs_user.values[0], s.regs_user.values[1], s.stack.data[0], s.stack.data[8],
		s.weight, s.data_src, s.transaction, s.regs_intr.values[0], s.phys_addr, s.cgroup,
		s.data_page_size, s.code_page_size, s.aux.data[0],
	};
	/* clang-format on */
	for (size_t i = 0; i < PT_COUNT(counting); i++)
		assert_int_equal(counting[i], i + 1);
	assert_int_equal(s.stack.size, 9);
}

static const struct sample_case {
	const char *name;
	struct pt_layout layout;
	uint64_t words[12];
	size_t n_words;
	int want;
	uint64_t weight; /* It comes late, so it shows that all before it had the right size. */
} sample_cases[] = {
	{ "single read with all formats",
	  { S(READ), 1 | 2 | 4 | 16 },
	  WORDS(1, 2, 3, 4, 5, 77),
	  .weight = 77 },
	{ "group read",
	  { S(READ), 8 | 1 | 4 | 16 },
	  WORDS(2, 9, 1, 1, 1, 2, 2, 2, 77),
	  .weight = 77 },
	{ "group size wraps", { S(READ), 8 | 4 }, WORDS(UINT64_C(1) << 63, 77), -EBADMSG },
	{ "empty callchain", { S(CALLCHAIN) }, WORDS(0, 77), .weight = 77 },
	{ "depth wraps the size", { S(CALLCHAIN) }, WORDS(UINT64_C(1) << 61, 77), -EBADMSG },
	{ "raw without padding", { S(RAW) }, WORDS(5, 0, 77), -EBADMSG },
	{ "raw beyond the end", { S(RAW) }, WORDS(0xfffffffc, 77), -EBADMSG },
	{ "no branch stack, no hw_idx",
	  { S(BRANCH_STACK), 0, S(BRANCH_HW_INDEX) },
	  WORDS(0, 77),
	  .weight = 77 },
	{ "empty branch stack, hw_idx",
	  { S(BRANCH_STACK), 0, S(BRANCH_HW_INDEX) },
	  WORDS(0, 5, 77),
	  .weight = 77 },
	{ "branch count wraps",
	  { S(BRANCH_STACK) },
	  WORDS(UINT64_MAX / 3 + 1, 0, 0, 77),
	  -EBADMSG },
	{ "idle task: no registers or stack",
	  { S(REGS_USER) | S(STACK_USER), .regs_user_mask = 0xff },
	  WORDS(0, 0, 77),
	  .weight = 77 },
	{ "more valid stack than stack", { S(STACK_USER) }, WORDS(8, 1, 9, 77), -EBADMSG },
	{ "stack of an odd size", { S(STACK_USER) }, WORDS(4, 1, 4, 77), -EBADMSG },
	{ "fields of a newer kernel", { 0 }, WORDS(77, 1, 2), .weight = 77 },
};

static void test_sample_cases(void **state)
{
	for (size_t i = 0; i < PT_COUNT(sample_cases); i++) {
		const struct sample_case *c = &sample_cases[i];
		PT_AUTO_FREE struct perf_event_header *record =
			make_record(PERF_RECORD_SAMPLE, 0, c->words, c->n_words * 8);
		struct pt_layout layout = c->layout;
		struct pt_sample sample;

		layout.sample_type |= S(WEIGHT_STRUCT);
		layout.period = 1234;
		check_row(c->name, pt_sample_decode(&layout, record, &sample) == c->want);
		check_row(c->name, c->want || sample.weight == c->weight);
		check_row(c->name, c->want || (sample.period == 1234 && sample.pid == PT_NO_PID));
	}
}

#define TEXT_AB 0x6261

/* Each body is followed by a trailer of pid 7, tid 8, time 9 and ID 10. */
static const struct sideband_case {
	const char *name;
	uint64_t words[12];
	size_t n_words;
	struct pt_sideband want;
	bool bad;
} sideband_cases[] = {
	{ "mmap", WORDS(HALVES(1, 2), 3, 4, 5, TEXT_AB),
	  .want = { PERF_RECORD_MMAP, 0, 1, 2,
		    .mmap = { 3, 4, 5, .prot = PROT_READ | PROT_EXEC } } },
	{ "mmap of data", WORDS(HALVES(1, 2), 3, 4, 5, TEXT_AB),
	  .want = { PERF_RECORD_MMAP, 1 << 13, 1, 2, .mmap = { 3, 4, 5, .prot = PROT_READ } } },
	{ "mmap2", WORDS(HALVES(1, 2), 3, 4, 5, HALVES(6, 7), 8, 9, HALVES(5, 2), TEXT_AB),
	  .want = { PERF_RECORD_MMAP2, 0, 1, 2,
		    .mmap = { 3, 4, 5, 6, 7, 8, 9, .prot = 5, .flags = 2 } } },
	{ "mmap2 with a build ID",
	  WORDS(HALVES(1, 2), 3, 4, 5, HALVES(5, 0x04030201), 0xff05, 0, HALVES(5, 2), TEXT_AB),
	  .want = { PERF_RECORD_MMAP2, 1 << 14, 1, 2,
		    .mmap = { 3, 4, 5, .build_id = { 5, { 1, 2, 3, 4, 5 } }, 5, 2 } } },
	{ "build ID too long", WORDS(HALVES(1, 2), 3, 4, 5, 21, 0, 0, 0, TEXT_AB),
	  .want = { PERF_RECORD_MMAP2, 1 << 14 }, .bad = true },
	{ "comm", WORDS(HALVES(1, 2), TEXT_AB), .want = { PERF_RECORD_COMM, 0, 1, 2 } },
	{ "name without an end", WORDS(HALVES(1, 2), UINT64_MAX), .want = { PERF_RECORD_COMM },
	  .bad = true },
	{ "fork", WORDS(HALVES(1, 2), HALVES(3, 4), 5),
	  .want = { PERF_RECORD_FORK, 0, 1, 3, .task = { 2, 4 } } },
	{ "lost", WORDS(1, 2), .want = { PERF_RECORD_LOST, 0, 7, 8, .lost = { 1, 2 } } },
	{ "lost samples", WORDS(2),
	  .want = { PERF_RECORD_LOST_SAMPLES, 0, 7, 8, .lost = { 10, 2 } } },
	{ "throttle", WORDS(1, 2, 3),
	  .want = { PERF_RECORD_THROTTLE, 0, 7, 8, .throttle = { 2, 3 } } },
	{ "switch", WORDS(HALVES(1, 2)),
	  .want = { PERF_RECORD_SWITCH_CPU_WIDE, 0, 7, 8, .other_task = { 1, 2 } } },
	{ "ksymbol", WORDS(1, HALVES(2, 4 << 16 | 3), TEXT_AB),
	  .want = { PERF_RECORD_KSYMBOL, 0, 7, 8, .ksymbol = { 1, 2, 3, 4 } } },
	{ "cgroup", WORDS(1, TEXT_AB), .want = { PERF_RECORD_CGROUP, 0, 7, 8, .cgroup = { 1 } } },
	{ "deferred", WORDS(1, 2, 3, 4),
	  .want = { PT_RECORD_CALLCHAIN_DEFERRED, 0, 7, 8, .deferred = { 1, { NULL, 2 } } } },
	{ "unknown type", WORDS(1, 2, 3), .want = { 60, 0, 7, 8 } },
};

/* Checks what a record points to, and clears the pointer so that the rest compares as bytes. */
static void check_pointer(struct pt_sideband *got)
{
	if (got->type == PERF_RECORD_MMAP || got->type == PERF_RECORD_MMAP2)
		assert_string_equal(PT_MOVE(got->mmap.path), "ab");
	else if (got->type == PERF_RECORD_COMM)
		assert_string_equal(PT_MOVE(got->comm.name), "ab");
	else if (got->type == PERF_RECORD_KSYMBOL)
		assert_string_equal(PT_MOVE(got->ksymbol.name), "ab");
	else if (got->type == PERF_RECORD_CGROUP)
		assert_string_equal(PT_MOVE(got->cgroup.path), "ab");
	else if (got->type == PT_RECORD_CALLCHAIN_DEFERRED)
		assert_int_equal(PT_MOVE(got->deferred.chain.ips)[1], 4);
}

static void check_sideband(const struct sideband_case *c, const struct pt_layout *layout,
			   const void *record)
{
	const size_t body = offsetof(struct pt_sideband, mmap);
	struct pt_sideband got;

	check_row(c->name, pt_sideband_decode(layout, record, &got) == 0);
	check_pointer(&got);
	check_row(c->name, got.pid == c->want.pid && got.tid == c->want.tid);
	check_row(c->name, got.time_ns == 9 && got.id == 10 && got.misc == c->want.misc);
	check_row(c->name, memcmp((char *)&got + body, (const char *)&c->want + body,
				  sizeof(got) - body) == 0);
}

static void test_sideband_cases(void **state)
{
	const struct pt_layout layout = { S(TID) | S(TIME) | S(IDENTIFIER), .sample_id_all = true };

	for (size_t i = 0; i < PT_COUNT(sideband_cases); i++) {
		const struct sideband_case *c = &sideband_cases[i];
		PT_SCOPED(pt_buf) body = { 0 }, again = { 0 };
		struct pt_sideband got;

		pt_buf_add(&body, c->words, c->n_words * 8);
		pt_buf_add(&body, (uint64_t[]){ HALVES(7, 8), 9, 10 }, 24);

		PT_AUTO_FREE struct perf_event_header *record =
			make_record(c->want.type, c->want.misc, body.data, body.size);
		check_row(c->name,
			  pt_sideband_decode(&layout, record, &got) == (c->bad ? -EBADMSG : 0));
		if (c->bad)
			continue;
		check_sideband(c, &layout, record);
		pt_sideband_encode(&layout, &got, &again);
		check_sideband(c, &layout, again.data);

		/* An unknown type has no size to fall short of, but for its trailer. */
		for (size_t size = 0; size < (c->want.type == 60 ? 24 : body.size); size++) {
			PT_AUTO_FREE struct perf_event_header *cut =
				make_record(c->want.type, c->want.misc, body.data, size);

			check_row(c->name, pt_sideband_decode(&layout, cut, &got) == -EBADMSG);
		}
	}
}

/* A sample with only the fields of the layout, which point into `noise`. */
static struct pt_sample random_sample(const struct pt_layout *layout, const uint64_t *noise,
				      uint64_t *seed)
{
#define FIELD(bits, bound) (layout->sample_type & (bits) ? test_random(seed) % (bound) : 0)
	const uint8_t *bytes = (const uint8_t *)noise;
	const uint64_t format = layout->read_format;
	const size_t read_words = (format & PERF_FORMAT_GROUP ? 1 : 0) +
				  __builtin_popcountll(format & 3) +
				  (format & PERF_FORMAT_GROUP ? noise[0] : 1) *
					  (1 + __builtin_popcountll(format & (4 | 16)));
	struct pt_sample s = { .misc = test_random(seed), .pid = PT_NO_PID, .tid = PT_NO_PID };

	if (layout->sample_type & S(TID)) {
		s.pid = test_random(seed);
		s.tid = test_random(seed);
	}
	s.id = FIELD(S(ID) | S(IDENTIFIER), UINT64_MAX);
	s.ip = FIELD(S(IP), UINT64_MAX);
	s.time_ns = FIELD(S(TIME), UINT64_MAX);
	s.addr = FIELD(S(ADDR), UINT64_MAX);
	s.stream_id = FIELD(S(STREAM_ID), UINT64_MAX);
	s.cpu = FIELD(S(CPU), UINT32_MAX);
	s.period = FIELD(S(PERIOD), UINT64_MAX);
	s.cgroup = FIELD(S(CGROUP), UINT64_MAX);
	s.weight = FIELD(S(WEIGHT_TYPE), UINT64_MAX);
	s.data_src = FIELD(S(DATA_SRC), UINT64_MAX);
	s.transaction = FIELD(S(TRANSACTION), UINT64_MAX);
	s.phys_addr = FIELD(S(PHYS_ADDR), UINT64_MAX);
	s.data_page_size = FIELD(S(DATA_PAGE_SIZE), UINT64_MAX);
	s.code_page_size = FIELD(S(CODE_PAGE_SIZE), UINT64_MAX);
	s.read = (struct pt_bytes){ bytes, layout->sample_type & S(READ) ? read_words * 8 : 0 };
	s.raw = (struct pt_bytes){ bytes + 8, layout->sample_type & S(RAW) ? 4 + 8 * noise[0] : 0 };
	s.aux = (struct pt_bytes){ bytes + 16, 8 * FIELD(S(AUX), 4) };
	s.stack = (struct pt_bytes){ bytes + 24, FIELD(S(STACK_USER), 30) };
	s.callchain = (struct pt_chain){ noise + 4, FIELD(S(CALLCHAIN), 5) };
	s.regs_user = (struct pt_regs){ FIELD(S(REGS_USER), 3), noise + 5 };
	s.regs_intr = (struct pt_regs){ FIELD(S(REGS_INTR), 3), noise + 6 };
	s.branches.entries = (const struct pt_branch *)(noise + 7);
	s.branches.counters = noise + 8;
	s.branches.count = FIELD(S(BRANCH_STACK), 4);
	if (s.branches.count && (layout->branch_sample_type & S(BRANCH_HW_INDEX))) {
		s.branches.has_hw_index = true;
		s.branches.hw_index = test_random(seed);
	}
	return s;
#undef FIELD
}

static void check_same_sample(const struct pt_layout *layout, const struct pt_sample *a,
			      const struct pt_sample *b)
{
#define SAME(member) assert_int_equal(a->member, b->member)
#define SAME_BYTES(member, size) assert_true((size) == 0 || !memcmp(a->member, b->member, size))
	SAME(misc), SAME(pid), SAME(tid), SAME(cpu), SAME(id), SAME(stream_id), SAME(ip);
	SAME(time_ns), SAME(addr), SAME(period), SAME(cgroup), SAME(weight), SAME(data_src);
	SAME(transaction), SAME(phys_addr), SAME(data_page_size), SAME(code_page_size);
	SAME(read.size), SAME_BYTES(read.data, a->read.size);
	SAME(raw.size), SAME_BYTES(raw.data, a->raw.size);
	SAME(aux.size), SAME_BYTES(aux.data, a->aux.size);
	SAME(stack.size), SAME_BYTES(stack.data, a->stack.size);
	SAME(callchain.depth), SAME_BYTES(callchain.ips, a->callchain.depth * 8);
	SAME(branches.has_hw_index), SAME(branches.hw_index), SAME(branches.count);
	SAME_BYTES(branches.entries, a->branches.count * sizeof(struct pt_branch));
	if (layout->branch_sample_type & PT_SAMPLE_BRANCH_COUNTERS)
		SAME_BYTES(branches.counters, a->branches.count * 8);
	SAME(regs_user.abi), SAME(regs_intr.abi);
	if (a->regs_user.abi)
		SAME_BYTES(regs_user.values, __builtin_popcountll(layout->regs_user_mask) * 8UL);
	if (a->regs_intr.abi)
		SAME_BYTES(regs_intr.values, __builtin_popcountll(layout->regs_intr_mask) * 8UL);
#undef SAME
#undef SAME_BYTES
}

static void test_samples_round_trip_and_never_truncate(void **state)
{
	uint64_t seed = test_seed(), noise[32];

	for (int round = 0; round < 1000; round++) {
		struct pt_layout layout = { .sample_type = test_random(&seed) & ALL_FIELDS };
		PT_SCOPED(pt_buf) out = { 0 };
		struct pt_sample got;

		if (round % 2) /* Half are sparse, as real ones are. */
			layout.sample_type &= test_random(&seed) >> round % 3 * 26;
		layout.read_format = test_random(&seed) % 32;
		layout.branch_sample_type = test_random(&seed);
		layout.regs_user_mask = test_random(&seed) & 0x8000000000000f0f;
		layout.regs_intr_mask = test_random(&seed) % 256;
		for (size_t i = 0; i < PT_COUNT(noise); i++)
			noise[i] = test_random(&seed);
		noise[0] %= 4;

		struct pt_sample sample = random_sample(&layout, noise, &seed);
		pt_sample_encode(&layout, &sample, &out);
		assert_int_equal(out.error, 0);
		memset(&got, 0xa5, sizeof(got));
		assert_int_equal(pt_sample_decode(&layout, (void *)out.data, &got), 0);
		check_same_sample(&layout, &sample, &got);

		for (size_t size = 0; size + 8 < out.size; size++) {
			PT_AUTO_FREE struct perf_event_header *cut =
				make_record(PERF_RECORD_SAMPLE, 0, out.data + 8, size);

			assert_int_equal(pt_sample_decode(&layout, cut, &got), -EBADMSG);
		}
	}
}

static void test_a_record_too_large_is_not_encoded(void **state)
{
	static const uint64_t ips[PT_RECORD_MAX_BYTES / 8];
	const struct pt_layout layout = { S(CALLCHAIN) };
	struct pt_sample sample = { .callchain = { ips, PT_COUNT(ips) - 3 } };
	PT_SCOPED(pt_buf) out = { 0 };

	pt_sample_encode(&layout, &sample, &out);
	assert_int_equal(out.error, 0);
	sample.callchain.depth++;
	pt_sample_encode(&layout, &sample, &out);
	assert_int_equal(out.error, -EFBIG);
}

#define C(level) PERF_CONTEXT_##level

/* The addresses count up from 1 through the parts, in the order of `depths`. */
static const struct chain_case {
	const char *name;
	uint64_t words[12];
	size_t n_words;
	size_t depths[5]; /* Hypervisor, kernel, user, guest kernel, guest user. */
	uint16_t misc;
	bool ends_on_marker;
	uint64_t cookie;
} chain_cases[] = {
	{ "empty" },
	{ "kernel and user", WORDS(C(KERNEL), 1, 2, C(USER), 3), { 0, 2, 1 } },
	{ "all levels",
	  WORDS(C(HV), 1, C(KERNEL), 2, C(USER), 3, C(GUEST), C(GUEST_KERNEL), 4, C(GUEST_USER), 5),
	  { 1, 1, 1, 1, 1 } },
	{ "no marker, kernel", WORDS(1, C(USER), 2), { 0, 1, 1 }, PERF_RECORD_MISC_KERNEL },
	{ "no marker, user", WORDS(1, 2), { 0, 0, 2 }, PERF_RECORD_MISC_USER },
	{ "cut at the marker", WORDS(C(KERNEL), 1, C(USER)), { 0, 1 }, .ends_on_marker = true },
	{ "unknown marker", WORDS(C(KERNEL), 1, (uint64_t)-64, 9, C(USER), 2), { 0, 1, 1 } },
	{ "deferred", WORDS(C(KERNEL), 1, PT_CONTEXT_USER_DEFERRED, 42), { 0, 1 }, .cookie = 42 },
};

static void test_callchain_split(void **state)
{
	for (size_t i = 0; i < PT_COUNT(chain_cases); i++) {
		const struct chain_case *c = &chain_cases[i];
		struct pt_callchain got;
		uint64_t next = 1;

		pt_callchain_split(&(struct pt_chain){ c->words, c->n_words }, c->misc, &got);
		const struct pt_chain parts[] = { got.hypervisor, got.kernel, got.user,
						  got.guest_kernel, got.guest_user };
		for (size_t part = 0; part < PT_COUNT(parts); part++) {
			check_row(c->name, parts[part].depth == c->depths[part]);
			for (size_t at = 0; at < parts[part].depth; at++)
				check_row(c->name, parts[part].ips[at] == next++);
		}
		check_row(c->name, got.ends_on_marker == c->ends_on_marker);
		check_row(c->name, got.deferred_cookie == c->cookie);
	}
}

static const struct ids_case {
	const char *name;
	uint64_t first, second; /* Their sample_types. */
	int want;
} ids_cases[] = {
	{ "identifier", S(IDENTIFIER) | S(IP), S(IDENTIFIER) | S(TIME) | S(ID) | S(CPU) },
	{ "plain ID", S(IP) | S(TIME) | S(ID) | S(CPU), S(TID) | S(ADDR) | S(ID) | S(STREAM_ID) },
	{ "no ID", S(IP), S(IP), -EBADMSG },
	{ "ID in one", S(IP), S(ID), -EBADMSG },
	{ "IDs apart in samples", S(IP) | S(ID), S(ID), -EBADMSG },
	{ "IDs apart in trailers", S(ID) | S(CPU), S(ID), -EBADMSG },
};

/* Which event the table finds for a sample and for sideband with that ID, or -1. */
static int event_of(const struct pt_ids *ids, const struct pt_layout *layout, uint64_t id)
{
	PT_SCOPED(pt_buf) sample = { 0 }, other = { 0 };

	pt_sample_encode(layout, &(struct pt_sample){ .id = id }, &sample);
	pt_sideband_encode(layout, &(struct pt_sideband){ PERF_RECORD_EXIT, .id = id }, &other);

	const struct pt_id *found = pt_ids_find(ids, (void *)sample.data);
	assert_ptr_equal(found, pt_ids_find(ids, (void *)other.data));
	return found ? (int)found->event : -1;
}

static void test_ids_of_recordings(void **state)
{
	for (size_t i = 0; i < PT_COUNT(ids_cases); i++) {
		const struct ids_case *c = &ids_cases[i];
		const struct pt_layout first = { c->first, .sample_id_all = true };
		const struct pt_layout second = { c->second, .sample_id_all = true };
		PT_SCOPED(pt_ids) ids = { 0 };

		check_row(c->name, pt_ids_add_recorded(&ids, &first, (uint64_t[]){ 5 }, 1) == 0);
		check_row(c->name, event_of(&ids, &first, 99) == 0);
		check_row(c->name,
			  pt_ids_add_recorded(&ids, &second, (uint64_t[]){ 6, 7 }, 2) == c->want);
		if (c->want)
			continue;
		check_row(c->name,
			  event_of(&ids, &first, 5) == 0 && event_of(&ids, &first, 0) == 0);
		check_row(c->name, event_of(&ids, &second, 7) == 1);
		check_row(c->name, event_of(&ids, &second, 99) == -1);
	}
}

static void test_ids_of_live_events(void **state)
{
	const struct pt_layout layout = { S(IDENTIFIER) | S(IP) | S(CPU), .sample_id_all = true };
	PT_AUTO_FREE struct perf_event_header *bare = make_record(PERF_RECORD_SAMPLE, 0, "", 0);
	PT_SCOPED(pt_ids) ids = { 0 };

	assert_int_equal(pt_ids_add(&ids, 5, 3, &layout), 0);
	assert_int_equal(event_of(&ids, &layout, 5), 3);
	assert_int_equal(event_of(&ids, &layout, 0), -1);
	assert_null(pt_ids_find(&ids, bare));
	pt_ids_remove(&ids, 5);
	assert_int_equal(event_of(&ids, &layout, 5), -1);
}

static void test_names(void **state)
{
	assert_string_equal(pt_sample_bit_name(__builtin_ctz(S(IDENTIFIER))), "IDENTIFIER");
	assert_string_equal(pt_sample_bit_name(__builtin_ctz(S(WEIGHT_STRUCT))), "WEIGHT_STRUCT");
	assert_string_equal(pt_branch_sample_bit_name(S(BRANCH_HW_INDEX_SHIFT)), "HW_INDEX");
	assert_string_equal(pt_branch_type_name(PERF_BR_IRQ), "irq");
	assert_string_equal(pt_branch_type_name(16 + PERF_BR_NEW_FAULT_DATA), "fault_data");
	assert_null(pt_branch_type_name(PERF_BR_UNKNOWN));
	assert_null(pt_sample_bit_name(63));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_sample_field_in_the_kernels_order),
		cmocka_unit_test(test_sample_cases),
		cmocka_unit_test(test_sideband_cases),
		cmocka_unit_test(test_samples_round_trip_and_never_truncate),
		cmocka_unit_test(test_a_record_too_large_is_not_encoded),
		cmocka_unit_test(test_callchain_split),
		cmocka_unit_test(test_ids_of_recordings),
		cmocka_unit_test(test_ids_of_live_events),
		cmocka_unit_test(test_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
