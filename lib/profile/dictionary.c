#include "profile/dictionary.h"

#include "proc/cgroup.h"
#include "unwind/unwind.h"

int pt_dictionary_init(struct pt_dictionary *dict, struct pt_objects *registry)
{
	dict->registry = registry;
	if (pt_dictionary_hold(dict, PT_OBJECT_ID_UNKNOWN) < 0)
		return -ENOMEM;
	return pt_dictionary_hold(dict, PT_OBJECT_ID_KERNEL);
}

int pt_dictionary_hold(struct pt_dictionary *dict, uint32_t object_id)
{
	while (dict->objects.count <= object_id) {
		if (pt_vec_push(&dict->objects, (struct pt_known_object){ 0 }) < 0)
			return -ENOMEM;
	}

	struct pt_known_object *known = &dict->objects.items[object_id];
	if (!known->object) {
		known->object = pt_object_ref(pt_objects_at(dict->registry, object_id));
		known->arrival = dict->arrivals++;
	}
	return 0;
}

static int add_fact(struct pt_dictionary *dict, const char *fact, uint32_t *ret)
{
	return pt_pool_add_text(&dict->texts, *fact ? fact : NULL, ret);
}

uint32_t pt_dictionary_context(struct pt_dictionary *dict, const struct pt_context_key *key)
{
	struct pt_context *known = pt_table_get(&dict->contexts, key);
	struct pt_context context = { .key = *key };

	if (known)
		return known - dict->contexts.items + 1;
	if (key->cgroup) {
		struct pt_cgroup_facts facts;

		pt_cgroup_parse(pt_dictionary_text(dict, key->cgroup), &facts);
		if (add_fact(dict, facts.unit, &context.unit) < 0 ||
		    add_fact(dict, facts.stable_unit, &context.stable_unit) < 0 ||
		    add_fact(dict, facts.container, &context.container) < 0 ||
		    add_fact(dict, facts.pod_uid, &context.pod_uid) < 0)
			return 0;
	}
	known = pt_table_put(&dict->contexts, key);
	if (!known)
		return 0;
	*known = context;
	return dict->contexts.count;
}

PT_INLINE uint32_t add_location(struct pt_dictionary *dict, const struct pt_location_key *key)
{
	struct pt_location *location = pt_table_put(&dict->locations, key);

	return location ? location - dict->locations.items + 1 : 0;
}

static uint32_t add_jit_location(struct pt_dictionary *dict, struct pt_object *object,
				 pt_frame frame)
{
	/* Nothing more is ever learnt from the offset. */
	struct pt_location_key key = { .frame = pt_frame_at(frame, PT_NO_OFFSET), .coarse = true };
	PT_SCOPED(pt_buf) name = { 0 };

	if (pt_object_function_name(object, pt_frame_offset(frame), &name) &&
	    (name.error || pt_pool_add_text(&dict->texts, name.data, &key.jit_name) < 0))
		return 0;
	return add_location(dict, &key);
}

uint32_t pt_dictionary_location(struct pt_dictionary *dict, pt_frame frame)
{
	struct pt_object *object = pt_dictionary_object(dict, frame);

	if (object->kind == PT_OBJECT_ANON)
		return add_jit_location(dict, object, frame);

	size_t known = dict->locations.count;
	uint32_t id = add_location(dict, &(struct pt_location_key){ .frame = frame });
	if (id > known)
		pt_object_keep_name(object, pt_frame_offset(frame));
	return id;
}

struct jit_frame {
	pt_frame key;
	uint32_t location;
};

struct adding {
	struct pt_dictionary *dict;
	PT_TABLE(struct jit_frame) jit_frames; /* Their names hold for one batch. */

	/* The stack that was added last, root first: most share their outer frames with it. */
	struct step {
		pt_frame frame;
		uint32_t node;
		bool has_jit; /* In this frame or a caller. */
	} steps[PT_STACK_MAX_FRAMES];
	size_t depth;
};

static void adding_clear(struct adding *job)
{
	pt_table_clear(&job->jit_frames);
}

static struct step take_step(struct adding *job, struct step caller, pt_frame frame)
{
	struct pt_dictionary *dict = job->dict;

	if (pt_dictionary_object(dict, frame)->kind != PT_OBJECT_ANON) {
		uint32_t location = pt_dictionary_location(dict, frame);

		return (struct step){ frame, pt_dictionary_node(dict, caller.node, location),
				      caller.has_jit };
	}

	struct jit_frame *jit = pt_table_put(&job->jit_frames, &frame);
	if (jit && !jit->location)
		jit->location = pt_dictionary_location(dict, frame);
	return (struct step){ frame, jit ? pt_dictionary_node(dict, caller.node, jit->location) : 0,
			      true };
}

/* Returns the step to its leaf, whose node is 0 without memory. */
static struct step add_stack(struct adding *job, const pt_frame *frames, size_t depth)
{
	struct step step = { 0 };

	for (size_t i = 0; i < depth && (!i || step.node); i++) {
		pt_frame frame = frames[depth - 1 - i];

		if (i >= job->depth || job->steps[i].frame != frame) {
			job->steps[i] = take_step(job, step, frame);
			job->depth = i + 1;
		}
		step = job->steps[i];
	}
	return step;
}

int pt_dictionary_add_stacks(struct pt_dictionary *dict, const struct pt_pool *stacks,
			     uint32_t *ret_nodes)
{
	PT_SCOPED(adding) job = { dict };

	pt_for_each(stack, &stacks->entries) {
		const pt_frame *frames = stack->data;
		struct pt_recent_stack *recent = &dict->recent[stack->key % PT_COUNT(dict->recent)];

		if (recent->hash == stack->key && recent->leaf == (uint32_t)frames[0] &&
		    recent->node) {
			*++ret_nodes = recent->node;
			continue;
		}

		struct step leaf = add_stack(&job, frames, stack->size / sizeof(*frames));
		if (!leaf.node)
			return -ENOMEM;
		if (!leaf.has_jit)
			*recent = (struct pt_recent_stack){ stack->key, frames[0], leaf.node };
		*++ret_nodes = leaf.node;
	}
	return 0;
}

uint32_t pt_dictionary_coarsen(struct pt_dictionary *dict, uint32_t id)
{
	struct pt_location location = *pt_location_at(dict, id);
	struct pt_object *object = pt_dictionary_object(dict, location.key.frame);
	uint64_t start;

	if (location.function_location)
		return location.function_location;
	if (location.key.coarse || !object->loaded ||
	    !pt_object_function_start(object, pt_frame_offset(location.key.frame), &start))
		return id;

	struct pt_location_key key = { pt_frame_at(location.key.frame, start), .coarse = true };
	uint32_t coarse = add_location(dict, &key);
	pt_location_at(dict, id)->function_location = coarse;
	return coarse;
}

size_t pt_dictionary_bytes(const struct pt_dictionary *dict)
{
	return pt_vec_bytes(&dict->objects) + pt_pool_bytes(&dict->texts) +
	       pt_table_bytes(&dict->contexts) + pt_table_bytes(&dict->locations) +
	       pt_table_bytes(&dict->nodes);
}

void pt_dictionary_clear(struct pt_dictionary *dict)
{
	pt_for_each(known, &dict->objects)
		pt_object_unref(known->object);
	pt_vec_clear(&dict->objects);
	pt_pool_clear(&dict->texts);
	pt_table_clear(&dict->contexts);
	pt_table_clear(&dict->locations);
	pt_table_clear(&dict->nodes);
}
