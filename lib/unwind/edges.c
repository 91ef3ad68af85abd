#include "unwind/unwinder.h"

#define MAX_RUN_BYTES PT_MIB

/* True of every 64-bit architecture that records branches. */
PT_INLINE bool is_kernel(uint64_t address)
{
	return address >> 63;
}

static bool is_user_only(const struct pt_unwind_input *input)
{
	uint64_t levels = input->layout->branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL;
	return levels ? !(levels & PERF_SAMPLE_BRANCH_KERNEL) : input->event->attr.exclude_kernel;
}

PT_INLINE pt_frame resolve(struct pt_resolver *resolver, struct pt_region *last, bool guest,
			   uint64_t address)
{
	if (pt_unlikely(!pt_region_holds(last, address))) {
		enum pt_level level = is_kernel(address) ? PT_LEVEL_KERNEL : PT_LEVEL_USER;

		*last = pt_resolve_region(resolver, guest ? PT_LEVEL_GUEST : level, address);
	}
	return pt_region_frame(last, address);
}

int pt_unwind_edges(struct pt_unwinder *unwinder, const struct pt_unwind_input *input,
		    struct pt_edges *ret)
{
	const struct pt_branch_stack *branches = &input->sample->branches;
	const bool history = pt_event_has_branches(input->event);
	const bool runs = pt_event_has_runs(input->event), user_only = is_user_only(input);
	const bool guest = pt_sample_level(input->sample) == PT_LEVEL_GUEST;
	const struct pt_branch *entries = branches->entries;
	const size_t count = pt_min(branches->count, PT_MAX_EDGES);
	struct pt_resolver resolver = pt_resolver_for(unwinder, input);
	struct pt_region region = { 0 };
	struct pt_branch reported = { 0 }; /* The flags of all entries together. */
	struct pt_edge *edge = ret->edges;
	size_t mispredicted = 0;
	bool follows_edge = false;

	for (size_t i = 0; i < count; i++) {
		const struct pt_branch branch = entries[i];

		reported.flags |= branch.flags;
		mispredicted += pt_branch_mispredicted(&branch);
		if (pt_unlikely(!history || !(branch.from | branch.to) ||
				pt_branch_spec(&branch) == PT_BRANCH_SPEC_WRONG_PATH ||
				(user_only && is_kernel(branch.from | branch.to)))) {
			follows_edge = false;
			continue;
		}

		/* In this order, each address is the one that ran before the last. */
		pt_frame to = resolve(&resolver, &region, guest, branch.to);
		pt_frame from = resolve(&resolver, &region, guest, branch.from);

		*edge = (struct pt_edge){ .from = from,
					  .to = to,
					  .next = PT_NO_FRAME,
					  .cycles = pt_branch_cycles(&branch),
					  .type = pt_branch_type(&branch),
					  .mispredicted = pt_branch_mispredicted(&branch) };
		if (follows_edge) {
			uint64_t length = entries[i - 1].from - branch.to;

			/* The frames are as far apart as the addresses only within one object. */
			if (length <= MAX_RUN_BYTES && edge[-1].from - to == length &&
			    pt_frame_offset(to) != PT_NO_OFFSET) {
				edge->next = edge[-1].from;
				edge->run_cycles = edge[-1].cycles;
			}
		}
		follows_edge = runs;
		edge++;
	}

	ret->count = edge - ret->edges;
	ret->mispredicted = mispredicted;
	ret->has_prediction = pt_branch_has_prediction(&reported);
	ret->has_cycles = pt_branch_cycles(&reported);
	return resolver.waiting && !input->impatient ? -EAGAIN : 0;
}
