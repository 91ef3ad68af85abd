#include "cli/compare.h"

#include <math.h>

#include "base/pool.h"
#include "cli/render.h"

#define SIGNIFICANT_ERRORS 3 /* Rows are many, so at 2 some would always pass by chance. */

enum side {
	BASE,
	CURRENT,
};

/* All rows of either side that have one name. */
struct pair {
	json_t *example; /* The heaviest of the current side, if it has any. */
	json_int_t amounts[2], samples[2];
	double change;
	size_t order;
};

struct comparison {
	json_t *profiles[2];
	const char *measure;
	double totals[2];
	struct pt_pool names; /* A name's ID, less one, is the index of its pair. */
	PT_VEC(struct pair) pairs;
};

static void comparison_clear(struct comparison *comparison)
{
	pt_pool_clear(&comparison->names);
	pt_vec_clear(&comparison->pairs);
}

static void add_value(struct pt_buf *name, const json_t *value)
{
	if (json_is_integer(value))
		pt_buf_add_decimal(name, json_integer_value(value));
	pt_buf_add_text(name, pt_json_string(value));
	pt_buf_add_char(name, '\0');
}

/* Leaves out what differs between builds: paths, build IDs, addresses and lines. */
static void name_row(const json_t *row, struct pt_buf *name)
{
	static const char *const functions[] = { "symbol", "caller", "callee" };
	static const char *const locations[] = { "from", "to", "start", "end" };
	const json_t *frame;
	size_t i;

	for (i = 0; pt_group_fields[i]; i++)
		add_value(name, json_object_get(row, pt_group_fields[i]));
	if (!json_object_get(row, "symbol"))
		pt_buf_add_text(name, pt_base_name(pt_json_get_text(row, "object")));
	for (i = 0; i < PT_COUNT(functions); i++)
		add_value(name, json_object_get(row, functions[i]));
	for (i = 0; i < PT_COUNT(locations); i++) {
		const json_t *at = json_object_get(row, locations[i]);
		bool named = pt_json_has(at, "symbol_offset");

		pt_buf_add_text(name, named ? pt_json_get_text(at, "symbol")
					    : pt_base_name(pt_json_get_text(at, "object")));
		pt_buf_add_char(name, '\0');
		add_value(name, json_object_get(at, named ? "symbol_offset" : "offset"));
	}
	json_array_foreach(json_object_get(row, "stack"), i, frame)
		add_value(name, frame);
}

static int add_side(struct comparison *comparison, enum side side)
{
	PT_SCOPED(pt_buf) name = { 0 };
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(comparison->profiles[side], "rows"), i, row) {
		json_int_t amount = json_integer_value(json_object_get(row, comparison->measure));
		uint32_t id;

		if (!amount)
			continue;
		pt_buf_truncate(&name, 0);
		name_row(row, &name);
		if (name.error || pt_pool_add(&comparison->names, name.data, name.size, &id) < 0)
			return -ENOMEM;
		if (id > comparison->pairs.count &&
		    pt_vec_push(&comparison->pairs, (struct pair){ .example = row, .order = id }) <
			    0)
			return -ENOMEM;

		struct pair *pair = &comparison->pairs.items[id - 1];
		pair->amounts[side] += amount;
		pair->samples[side] += json_integer_value(json_object_get(row, "samples"));
	}
	return 0;
}

static double share(const struct comparison *comparison, const struct pair *pair, enum side side)
{
	return (double)pair->amounts[side] / comparison->totals[side];
}

static int by_size(const void *a, const void *b)
{
	const struct pair *one = a, *other = b;

	if (fabs(one->change) != fabs(other->change))
		return fabs(one->change) > fabs(other->change) ? -1 : 1;
	return pt_compare(one->order, other->order);
}

static int by_growth(const void *a, const void *b)
{
	const struct pair *one = a, *other = b;

	if (one->change != other->change)
		return one->change > other->change ? -1 : 1;
	return pt_compare(one->order, other->order);
}

/* The test for two proportions. The branches of one sample are not independent, so it is null. */
static json_t *judge(const struct comparison *comparison, const struct pair *pair)
{
	double base = pt_json_get_number(comparison->profiles[BASE], "samples");
	double current = pt_json_get_number(comparison->profiles[CURRENT], "samples");
	double pooled = (double)(pair->samples[BASE] + pair->samples[CURRENT]) / (base + current);

	if (pt_streq(comparison->measure, "count"))
		return json_null();
	return json_boolean(fabs(pair->change) >
			    SIGNIFICANT_ERRORS *
				    sqrt(pooled * (1 - pooled) * (1 / base + 1 / current)));
}

static json_t *encode_pair(const struct comparison *comparison, const struct pair *pair)
{
	static const char *const one_sided[] = { "total_samples", "total_weight", "mispredicted",
						 "cycles", "taken_share" };
	json_auto_t *row = pair->example ? json_copy(pair->example) : json_object();
	json_t *figures =
		pt_streq(comparison->measure, "count")
			? json_pack("{sIsI}", "count", pair->amounts[CURRENT], "base_count",
				    pair->amounts[BASE])
			: json_pack("{sIsIsIsI}", "samples", pair->samples[CURRENT], "weight",
				    pair->amounts[CURRENT], "base_samples", pair->samples[BASE],
				    "base_weight", pair->amounts[BASE]);

	for (size_t i = 0; i < PT_COUNT(one_sided); i++)
		json_object_del(row, one_sided[i]);
	if (json_object_update_new(row, figures) < 0 ||
	    json_object_update_new(
		    row, json_pack("{sfsfsfso}", "share", share(comparison, pair, CURRENT),
				   "base_share", share(comparison, pair, BASE), "change",
				   pair->change, "significant", judge(comparison, pair))) < 0)
		return NULL;
	return PT_MOVE(row);
}

static json_t *encode_other(const struct comparison *comparison)
{
	struct pair other = { 0 };

	for (enum side side = BASE; side <= CURRENT; side++) {
		const json_t *profile = comparison->profiles[side];

		other.amounts[side] =
			json_integer_value(json_object_get(profile, comparison->measure));
		other.samples[side] = json_integer_value(json_object_get(profile, "samples"));
		pt_for_each(pair, &comparison->pairs) {
			other.amounts[side] -= pair->amounts[side];
			other.samples[side] -= pair->samples[side];
		}
	}
	other.change = share(comparison, &other, CURRENT) - share(comparison, &other, BASE);
	return encode_pair(comparison, &other);
}

static json_t *without_rows(json_t *profile)
{
	json_t *summary = json_copy(profile);

	json_object_del(summary, "rows");
	json_object_del(summary, "other");
	return summary;
}

json_t *pt_compare_profiles(json_t *base, json_t *current, size_t limit)
{
	const char *measure = pt_profile_measure(current);
	PT_SCOPED(comparison) comparison = {
		.profiles = { base, current },
		.measure = measure,
		.totals = { pt_json_get_number(base, measure),
			    pt_json_get_number(current, measure) },
	};
	json_auto_t *rows = json_array();

	if (add_side(&comparison, CURRENT) < 0 || add_side(&comparison, BASE) < 0)
		return NULL;
	pt_for_each(pair, &comparison.pairs)
		pair->change = share(&comparison, pair, CURRENT) - share(&comparison, pair, BASE);
	if (limit && comparison.pairs.count > limit) {
		pt_vec_sort(&comparison.pairs, by_size);
		comparison.pairs.count = limit;
	}
	pt_vec_sort(&comparison.pairs, by_growth);
	pt_for_each(pair, &comparison.pairs)
		if (json_array_append_new(rows, encode_pair(&comparison, pair)) < 0)
			return NULL;
	return json_pack("{sssososOso}", "view", pt_json_get_text(current, "view"), "base",
			 without_rows(base), "current", without_rows(current), "rows", rows,
			 "other", encode_other(&comparison));
}
