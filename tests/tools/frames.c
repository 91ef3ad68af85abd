/* Prints each sample of a recording as a line of tab-separated fields: its event, tid and time and
 * whether its stack is whole, then each frame from the leaf as "OFFSET PATH FUNCTION". */
#include "tests/tools/each_sample.h"

static int print_stack(struct replay *replay, struct pt_unwind_input *input)
{
	static struct pt_stack stack;
	PT_SCOPED(pt_buf) name = { 0 };

	int rc = pt_unwind_stack(replay->unwinder, input, &stack);
	if (rc < 0)
		return rc;

	printf("%u %u %" PRIu64 " %d", input->event_id, input->sample->tid, input->sample->time_ns,
	       !stack.truncated);
	for (size_t i = 0; i < stack.depth; i++) {
		struct pt_object *object =
			pt_objects_at(replay->objects, pt_frame_object(stack.frames[i]));
		uint64_t offset = pt_frame_offset(stack.frames[i]);

		pt_buf_truncate(&name, 0);
		pt_object_function_name(object, offset, &name);
		printf("\t%" PRIx64 " %s %s", offset, object->path, pt_buf_text(&name));
	}
	putchar('\n');
	return 0;
}

int main(int argc, const char **argv)
{
	PT_AUTO(pt_source) source = NULL;
	PT_AUTO(pt_objects) objects = NULL;
	struct pt_error err = { "usage: test-frames RECORDING [BINARY]..." };
	struct replay replay = { .print = print_stack };

	int rc = argc >= 2 ? pt_recording_open(argv[1], &source, &err) : -EINVAL;
	if (rc == 0)
		rc = pt_objects_new(&(struct pt_objects_options){ source, -1, argv + 2, argc - 2 },
				    &objects, &err);
	replay.source = source;
	replay.objects = objects;
	if (rc == 0 && each_sample(&replay, &err) == 0)
		return 0;
	fprintf(stderr, "%s\n", err.message);
	return 1;
}
