/* Prints what the unwinder makes of each sample of a recording, as raw addresses: either its stack
 * from the leaf, or its edges as FROM/TO/MISPREDICTED/NEXT. For that, the sample runs in a space
 * where each 4 GiB is one object, so that a frame can be turned back into its address. */
#include "proc/space.h"
#include "tests/tools/each_sample.h"
#include "tests/unit/fake_objects.h"

static struct pt_spaces spaces;
static struct pt_space *flat;

static int cover(uint64_t address)
{
	char path[32];
	struct pt_sideband mmap = { .mmap = { address >> 32 << 32, UINT32_MAX, .path = path } };

	snprintf(path, sizeof(path), "%" PRIx64, mmap.mmap.start);
	return pt_space_overlaps(flat, &mmap.mmap) ? 0 : pt_space_map(&spaces, flat, &mmap);
}

static uint64_t address_of(pt_frame frame)
{
	if (frame == PT_NO_FRAME)
		return 0;

	const char *path = pt_objects_at(spaces.objects, pt_frame_object(frame))->path;
	return strtoull(path, NULL, 16) + pt_frame_offset(frame);
}

static int print_edges(struct pt_unwinder *unwinder, const struct pt_unwind_input *input)
{
	static struct pt_edges edges;
	int rc = pt_unwind_edges(unwinder, input, &edges);

	for (const struct pt_edge *edge = edges.edges; edge < edges.edges + edges.count; edge++)
		printf(" %" PRIx64 "/%" PRIx64 "/%d/%" PRIx64, address_of(edge->from),
		       address_of(edge->to), edge->mispredicted, address_of(edge->next));
	return rc;
}

static int print_stack(struct pt_unwinder *unwinder, const struct pt_unwind_input *input)
{
	static struct pt_stack stack;
	int rc = pt_unwind_stack(unwinder, input, &stack);

	for (size_t i = 0; i < stack.depth; i++)
		printf(" %" PRIx64, address_of(stack.frames[i]));
	return rc;
}

static int print_sample(struct replay *replay, struct pt_unwind_input *input)
{
	const struct pt_sample *sample = input->sample;
	struct pt_task task = *input->task;
	int rc = cover(sample->ip);

	for (size_t i = 0; i < sample->branches.count; i++)
		rc |= cover(sample->branches.entries[i].from) |
		      cover(sample->branches.entries[i].to);
	for (size_t i = 0; i < sample->callchain.depth; i++)
		rc |= cover(sample->callchain.ips[i]);
	if (rc < 0)
		return -ENOMEM;

	task.space = flat;
	input->task = &task;
	rc = (pt_event_has_branches(input->event) ? print_edges : print_stack)(replay->unwinder,
									       input);
	putchar('\n');
	return rc;
}

int main(int argc, char **argv)
{
	PT_AUTO(pt_source) source = NULL;
	PT_AUTO(pt_objects) objects = spaces.objects = fake_objects_new();
	struct pt_error err = { "usage: addresses RECORDING" };

	flat = pt_space_new(&spaces, NULL);
	if (flat && argc == 2 && pt_recording_open(argv[1], &source, &err) == 0 &&
	    each_sample(
		    &(struct replay){ .source = source, .objects = objects, .print = print_sample },
		    &err) == 0)
		return 0;
	fprintf(stderr, "addresses: %s\n", err.message);
	return 1;
}
