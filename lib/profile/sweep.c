/* A mark-and-compact collector for the dictionary. Order is kept, so a node's parent always has a
 * lower ID than the node. */
#include "profile/store.h"

/* Indexed by old IDs: first marks, then new IDs. */
struct sweep {
	struct pt_dictionary *dict;
	uint32_t *contexts, *locations, *nodes, *texts;
	struct pt_pool kept_texts;
	size_t marked_bytes;
};

static void sweep_clear(struct sweep *sweep)
{
	free(sweep->contexts);
	free(sweep->locations);
	free(sweep->nodes);
	free(sweep->texts);
	pt_pool_clear(&sweep->kept_texts);
}

static bool mark(struct sweep *sweep, uint32_t *marks, uint32_t id, size_t item_size)
{
	if (!id || marks[id])
		return false;
	marks[id] = 1;
	sweep->marked_bytes += item_size + 2 * sizeof(uint32_t); /* The least its slots take. */
	return true;
}

static void mark_object(struct sweep *sweep, pt_frame frame)
{
	sweep->dict->objects.items[pt_frame_object(frame)].marked = true;
}

static void mark_span(struct sweep *sweep, const struct pt_span *span)
{
	struct pt_unpacker rows = pt_unpack(&span->stacks);
	struct pt_stack_count stack;
	struct pt_branch_count branch;

	while (pt_unpack_stack(&rows, &stack)) {
		mark(sweep, sweep->contexts, stack.key.who, sizeof(struct pt_context));
		for (uint32_t id = stack.key.stack;
		     mark(sweep, sweep->nodes, id, sizeof(struct pt_node));) {
			const struct pt_node_key *node = &pt_node_at(sweep->dict, id)->key;

			mark(sweep, sweep->locations, node->location, sizeof(struct pt_location));
			id = node->parent;
		}
	}
	for (rows = pt_unpack(&span->branches); pt_unpack_branch(&rows, &branch);) {
		mark(sweep, sweep->contexts, branch.key.who, sizeof(struct pt_context));
		mark_object(sweep, branch.key.from);
		mark_object(sweep, branch.key.to);
	}
}

/* Runs twice: to copy the texts, which can fail, and then to renumber them, which cannot. */
static int move_texts(struct sweep *sweep, uint32_t *const *ids, size_t count, bool renumbers)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t *kept = &sweep->texts[*ids[i]];

		if (renumbers)
			*ids[i] = *kept;
		else if (!*kept &&
			 pt_pool_add_text(&sweep->kept_texts,
					  pt_dictionary_text(sweep->dict, *ids[i]), kept) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int move_all_texts(struct sweep *sweep, bool renumbers)
{
	struct pt_dictionary *dict = sweep->dict;

	for (uint32_t id = 1; id <= dict->contexts.count; id++) {
		struct pt_context *c = pt_context_at(dict, id);
		uint32_t *ids[] = { &c->key.comm,    &c->key.process, &c->key.cgroup, &c->unit,
				    &c->stable_unit, &c->container,   &c->pod_uid };

		if (sweep->contexts[id] && move_texts(sweep, ids, PT_COUNT(ids), renumbers) < 0)
			return -ENOMEM;
	}
	for (uint32_t id = 1; id <= dict->locations.count; id++) {
		uint32_t *name = &pt_location_at(dict, id)->key.jit_name;

		if (sweep->locations[id] && move_texts(sweep, &name, 1, renumbers) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Moves the marked items to the front, and turns their marks into their new IDs. */
static void compact(struct pt_table *table, size_t item_size, uint32_t *marks)
{
	char *items = table->items;
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++) {
		if (marks[i + 1]) {
			memmove(items + kept * item_size, items + i * item_size, item_size);
			marks[i + 1] = ++kept;
		}
	}
	table->count = kept;
}

static void compact_dictionary(struct sweep *sweep)
{
	struct pt_dictionary *dict = sweep->dict;

	compact(&dict->contexts.base, sizeof(struct pt_context), sweep->contexts);
	compact(&dict->locations.base, sizeof(struct pt_location), sweep->locations);
	compact(&dict->nodes.base, sizeof(struct pt_node), sweep->nodes);
	pt_for_each(location, &dict->locations) {
		location->function_location = sweep->locations[location->function_location];
		location->symbol = 0;
		mark_object(sweep, location->key.frame);
	}
	pt_for_each(node, &dict->nodes) {
		node->key.parent = sweep->nodes[node->key.parent];
		node->key.location = sweep->locations[node->key.location];
	}
	pt_table_reindex(&dict->contexts);
	pt_table_reindex(&dict->locations);
	pt_table_reindex(&dict->nodes);
	memset(dict->recent, 0, sizeof(dict->recent));

	for (size_t id = PT_OBJECT_ID_KERNEL + 1; id < dict->objects.count; id++) {
		if (!dict->objects.items[id].marked)
			pt_object_unref(PT_MOVE(dict->objects.items[id].object));
	}
}

static void renumber(const struct sweep *sweep, struct pt_track *track)
{
	pt_for_each(span, &track->spans)
		pt_span_renumber(span, sweep->contexts, sweep->nodes);
}

int pt_history_sweep(struct pt_history *history, uint64_t recent_window, size_t *ret_recent_bytes)
{
	struct pt_dictionary *dict = &history->dict;
	PT_SCOPED(sweep) sweep = {
		.dict = dict,
		.contexts = calloc(dict->contexts.count + 1, sizeof(uint32_t)),
		.locations = calloc(dict->locations.count + 1, sizeof(uint32_t)),
		.nodes = calloc(dict->nodes.count + 1, sizeof(uint32_t)),
		.texts = calloc(dict->texts.entries.count + 1, sizeof(uint32_t)),
	};

	if (!sweep.contexts || !sweep.locations || !sweep.nodes || !sweep.texts)
		return -ENOMEM;
	pt_for_each(known, &dict->objects)
		known->marked = false;
	pt_for_each(span, &history->branches.spans)
		mark_span(&sweep, span);
	for (size_t i = 0; i < PT_DIGESTS; i++) {
		pt_for_each(span, &history->digests[i].spans)
			mark_span(&sweep, span);
	}

	size_t old_bytes = sweep.marked_bytes;
	pt_for_each(span, &history->stacks.spans) {
		mark_span(&sweep, span);
		if (span->last < recent_window)
			old_bytes = sweep.marked_bytes;
	}
	*ret_recent_bytes = sweep.marked_bytes - old_bytes;

	if (move_all_texts(&sweep, false) < 0 || move_all_texts(&sweep, true) < 0)
		return -ENOMEM;
	pt_pool_clear(&dict->texts);
	dict->texts = sweep.kept_texts;
	sweep.kept_texts = (struct pt_pool){ 0 };
	pt_symbols_clear(&history->symbols);

	compact_dictionary(&sweep);
	renumber(&sweep, &history->stacks);
	renumber(&sweep, &history->branches);
	for (size_t i = 0; i < PT_DIGESTS; i++)
		renumber(&sweep, &history->digests[i]);
	return 0;
}
