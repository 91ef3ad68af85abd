#include "profile/selection.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"

static bool text_passes(enum pt_field field, const char *text, const char *wanted)
{
	const char *rest = pt_skip_prefix(text, wanted);

	if (!rest)
		return false;
	return !*rest || field == PT_FIELD_CONTAINER ||
	       (field == PT_FIELD_CGROUP && *rest == '/') ||
	       (field == PT_FIELD_UNIT && pt_streq(rest, ".service"));
}

static bool field_passes(struct pt_selection *selection, enum pt_field field, uint32_t value)
{
	const struct pt_query *query = selection->query;
	PT_SCOPED(pt_buf) shown = { 0 };
	const char *text;

	if (!query->filters[field].count || !value)
		return !query->filters[field].count;
	if (field == PT_FIELD_PID || field == PT_FIELD_TID) {
		pt_buf_add_decimal(&shown, value - 1);
		text = pt_buf_text(&shown);
	} else { /* A name that is not UTF-8 can also be asked for as it is shown. */
		text = pt_dictionary_text(&selection->history->dict, value);
		pt_text_add_utf8(&shown, text);
	}
	selection->failed |= shown.error != 0;
	pt_for_each(wanted, &query->filters[field]) {
		if (text_passes(field, text, *wanted) ||
		    text_passes(field, pt_buf_text(&shown), *wanted))
			return true;
	}
	return false;
}

static uint32_t add_group(struct pt_selection *selection, const struct pt_group_key *key)
{
	struct pt_group *group = pt_table_put(&selection->groups, key);

	selection->failed |= !group;
	return group ? group - selection->groups.items + 1 : PT_GROUP_NONE;
}

static uint32_t judge(struct pt_selection *selection, const struct pt_context *context)
{
	const uint32_t values[PT_FIELD_OBJECT] = {
		context->key.pid + 1, context->key.tid + 1, context->key.comm,
		context->key.process, context->key.cgroup,  context->unit,
		context->container,   context->pod_uid,
	};
	const struct pt_query *query = selection->query;
	struct pt_group_key key = { 0 };
	bool passes = true;

	if (context->key.event != selection->event)
		return PT_GROUP_NONE;
	for (enum pt_field field = 0; field < PT_FIELD_OBJECT; field++) {
		if (field <= PT_FIELD_PROCESS && !values[field] && query->filters[field].count)
			selection->met_unknown = true;
		passes = passes && field_passes(selection, field, values[field]);
		if (pt_query_groups_by(query, field))
			key.values[field] = values[field];
	}
	return passes ? add_group(selection, &key) : PT_GROUP_NONE;
}

uint32_t pt_selection_judge(struct pt_selection *selection, uint32_t context)
{
	uint32_t group = judge(selection, pt_context_at(&selection->history->dict, context));

	selection->context_groups[context] = group;
	return group;
}

uint32_t pt_selection_regroup(struct pt_selection *selection, uint32_t group, pt_frame frame)
{
	if (!selection->by_object)
		return group;

	struct pt_group_key key = pt_group_at(selection, group)->key;
	key.values[PT_FIELD_OBJECT] = pt_selection_object(selection, frame)->shown;
	return add_group(selection, &key);
}

pt_frame pt_selection_nameable(const struct pt_selection *selection, pt_frame frame)
{
	const struct pt_known_object *known = selection->history->dict.objects.items;
	uint64_t offset = pt_frame_offset(frame), start;

	if (!pt_selection_object(selection, frame)->twin || offset == PT_NO_OFFSET)
		return frame;
	for (uint32_t id = pt_frame_object(frame); id; id = selection->objects[id].twin) {
		if (pt_object_function_start(known[id].object, offset, &start))
			return pt_frame_make(pt_frame_level(frame), id, offset);
	}
	return frame;
}

bool pt_selection_matches(const struct pt_selection *selection, uint32_t symbol)
{
	const struct pt_symbols *symbols = &selection->history->symbols;
	const char *name = pt_symbols_text(symbols, pt_symbol_at(symbols, symbol)->key.name);

	pt_for_each(text, &selection->query->filters[PT_FIELD_MATCH]) {
		if (strstr(name, *text))
			return true;
	}
	return false;
}

bool pt_object_print_build_id(const struct pt_object *object, struct pt_buf *out)
{
	if (!object->loaded || !object->build_id.size)
		return false;
	pt_text_add_hex(out, object->build_id.bytes, object->build_id.size);
	return true;
}

/* Old recordings pad a short build ID with zeros. */
static bool is_build_id(const char *hex, const char *wanted)
{
	size_t common = pt_min(strlen(hex), strlen(wanted));
	const char *rest = hex[common] ? hex + common : wanted + common;

	return common >= 16 && strncasecmp(hex, wanted, common) == 0 && !rest[strspn(rest, "0")];
}

static bool object_passes(struct pt_selection *selection, const struct pt_object *object)
{
	const struct pt_query *query = selection->query;
	PT_SCOPED(pt_buf) hex = { 0 };

	if (!query->filters[PT_FIELD_OBJECT].count)
		return true;
	pt_object_print_build_id(object, &hex);
	selection->failed |= hex.error != 0;
	pt_for_each(wanted, &query->filters[PT_FIELD_OBJECT]) {
		if (pt_streq(object->path, *wanted) ||
		    pt_streq(pt_base_name(object->path), *wanted) ||
		    is_build_id(pt_buf_text(&hex), *wanted))
			return true;
	}
	return false;
}

struct kin {
	struct kin_key {
		uint64_t identity, by_owner;
	} key;
	uint32_t first;
	bool passes;
};

struct kinship {
	PT_TABLE(struct kin) kin;
};

static void kinship_clear(struct kinship *kinship)
{
	pt_table_clear(&kinship->kin);
}

static struct kin *kin_of(struct kinship *kinship, const struct pt_object *object, bool by_owner)
{
	struct kin_key key = { pt_object_owner(object), by_owner };

	if (!by_owner)
		key.identity = object->loaded && object->id > PT_OBJECT_ID_KERNEL ? object->identity
										  : object->id;
	return pt_table_put(&kinship->kin, &key);
}

/* Anyone can forge a build ID, so root's file speaks for a build if it can. */
static int trust(const struct pt_object *object)
{
	return object->loaded && !object->problem ? 1 + object->by_root : 0;
}

static bool stands_before(const struct pt_known_object *a, const struct pt_known_object *b)
{
	return (trust(b->object) - trust(a->object) ?: pt_compare(a->arrival, b->arrival)) < 0;
}

/* A build is one object under all its paths, so a filter that names one of them takes them all. */
static int judge_objects(struct pt_selection *selection)
{
	const struct pt_known_object *known = selection->history->dict.objects.items;
	size_t count = selection->history->dict.objects.count;
	PT_SCOPED(kinship) kinship = { 0 };

	for (uint32_t id = 0; id < count; id++) {
		for (int by_owner = 0; known[id].object && by_owner < 2; by_owner++) {
			struct kin *kin = kin_of(&kinship, known[id].object, by_owner);
			if (!kin)
				return -ENOMEM;
			if (!kin->first || stands_before(&known[id], &known[kin->first]))
				kin->first = id;
			if (!by_owner && !kin->passes)
				kin->passes = object_passes(selection, known[id].object);
			/* An index for now: the object may finish loading before the second pass.
			 */
			*(by_owner ? &selection->objects[id].shown : &selection->objects[id].same) =
				kin - kinship.kin.items;
		}
	}
	for (uint32_t id = 0; id < count; id++) {
		struct pt_object_choice *choice = &selection->objects[id];

		if (!known[id].object || !kinship.kin.items)
			continue;
		choice->passes = kinship.kin.items[choice->same].passes;
		choice->same = kinship.kin.items[choice->same].first;
		choice->shown = kinship.kin.items[choice->shown].first;
		if (choice->same != id &&
		    trust(known[id].object) == trust(known[choice->same].object)) {
			choice->twin = selection->objects[choice->same].twin;
			selection->objects[choice->same].twin = id;
		}
	}
	return 0;
}

int pt_selection_init(struct pt_selection *selection, struct pt_history *history,
		      const struct pt_query *query, uint32_t event)
{
	*selection = (struct pt_selection){
		.history = history,
		.query = query,
		.track = pt_choose_track(history, query),
		.event = event,
		.context_groups = calloc(history->dict.contexts.count + 1, sizeof(uint32_t)),
		.objects = calloc(history->dict.objects.count, sizeof(struct pt_object_choice)),
		.by_object = pt_query_groups_by(query, PT_FIELD_OBJECT),
	};
	return selection->context_groups && selection->objects ? judge_objects(selection) : -ENOMEM;
}

void pt_selection_clear(struct pt_selection *selection)
{
	pt_table_clear(&selection->groups);
	free(selection->context_groups);
	free(selection->objects);
}

const char *pt_group_text(const struct pt_selection *selection, uint32_t group, enum pt_field field)
{
	const struct pt_dictionary *dict = &selection->history->dict;
	uint32_t value = pt_group_at(selection, group)->key.values[field];

	if (field == PT_FIELD_OBJECT)
		return value ? dict->objects.items[value].object->path : NULL;
	return pt_dictionary_text(dict, value);
}

int pt_group_compare(const struct pt_selection *selection, uint32_t a, uint32_t b)
{
	for (size_t i = 0; a != b && i < selection->query->n_by; i++) {
		enum pt_field field = selection->query->by[i];
		uint32_t x = pt_group_at(selection, a)->key.values[field];
		uint32_t y = pt_group_at(selection, b)->key.values[field];
		int order = 0;

		if (x != y && x && y && field != PT_FIELD_PID && field != PT_FIELD_TID)
			order = strcmp(pt_group_text(selection, a, field),
				       pt_group_text(selection, b, field));
		if (x != y)
			return order ?: pt_compare(x, y);
	}
	return 0;
}
