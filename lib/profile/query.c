#include "profile/query.h"

#include <ctype.h>
#include <strings.h>

#include "base/parse.h"

#define DEFAULT_LIMIT 100
#define DEFAULT_STEP_MS 60000
#define DEFAULT_SECONDS 30
#define MAX_SECONDS 3600
#define MAX_DURATION_MS (UINT64_C(1) << 50) /* Far from where sums of times would wrap. */
#define MAX_FILTERS 256

#define PROFILE (1U << PT_ROUTE_PROFILE)
#define STREAM (1U << PT_ROUTE_STREAM)
#define TIMELINE (1U << PT_ROUTE_TIMELINE)
#define SCRAPE (1U << PT_ROUTE_SCRAPE)
#define ANY (PROFILE | STREAM | TIMELINE | SCRAPE)

const char *const pt_view_names[] = { "functions", "stacks", "totals", "branches",
				      "blocks",	   "calls",  NULL };
const char *const pt_format_names[] = { "json",		"rows",	       "folded", "pprof", "bolt",
					"llvm-profgen", "create-gcov", "tree",	 NULL };
const char *const pt_field_names[] = { "pid",	 "tid",	  "comm",      "process",
				       "cgroup", "unit",  "container", "pod_uid",
				       "object", "match", NULL };
static const char *const sort_names[] = {
	"weight", "count", "mispredicted", "cycles", "total", NULL
};
static const char *const value_names[] = { "samples", "weight", NULL };

/* The filters come first, in the order of their fields. */
enum key {
	KEY_EVENT = PT_FIELDS,
	KEY_VIEW,
	KEY_LAST,
	KEY_FROM,
	KEY_TO,
	KEY_AFTER,
	KEY_INTERVAL,
	KEY_STEP,
	KEY_SECONDS,
	KEY_BY,
	KEY_SORT,
	KEY_LIMIT,
	KEY_INLINE,
	KEY_FORMAT,
	KEY_VALUE,
};

const struct pt_query_key pt_query_keys[] = {
	{ "pid", "PID", "only this process", ANY },
	{ "tid", "TID", "only this thread", ANY },
	{ "comm", "NAME", "only threads with this name", ANY },
	{ "process", "NAME", "only processes whose main thread has this name", ANY },
	{ "cgroup", "PATH", "only this cgroup and those below it", ANY },
	{ "unit", "NAME", "only this systemd unit", ANY },
	{ "container", "ID", "only the container whose ID starts so", ANY },
	{ "pod_uid", "UID", "only this Kubernetes pod", ANY },
	{ "object", "OBJECT", "only code in this path, base name or build ID", ANY },
	{ "match", "TEXT", "only stacks with a frame that contains this text", ANY },
	{ "event", "NAME", "an event's name or index", ANY },
	{ "view", "VIEW", "functions, stacks, totals, branches, blocks or calls",
	  PROFILE | STREAM },
	{ "last", "DURATION", "the most recent 90s, 5m, 2h", PROFILE | STREAM | TIMELINE },
	{ "from", "TIME", "the start: RFC 3339, Unix time or -2h", PROFILE | STREAM | TIMELINE },
	{ "to", "TIME", "the end", PROFILE | TIMELINE },
	{ "after", "SEQ", "resume after this window; 0 is all that is kept", STREAM },
	{ "interval", "DURATION", "the time that each line covers", STREAM },
	{ "step", "DURATION", "the time that each row covers", TIMELINE },
	{ "seconds", "N", "how long to sample", SCRAPE },
	{ "by", "FIELDS", "group by filter keys, joined by commas", ANY },
	{ "sort", "KEY", "weight, total, count, mispredicted or cycles", PROFILE | STREAM },
	{ "limit", "N", "the most rows; 0 is all", ANY },
	{ "inline", "1", "expand inlined frames, and add file and line",
	  PROFILE | STREAM | SCRAPE },
	{ "format", "FORMAT", "json, rows, folded, tree, pprof, bolt, llvm-profgen or create-gcov",
	  PROFILE | STREAM | TIMELINE },
	{ "value", "VALUE", "what folded stacks count: samples or weight", PROFILE | STREAM },
	{ NULL },
};

static bool is_given(const struct pt_query *query, enum key key)
{
	return query->given >> key & 1;
}

/* Case is ignored, and _ equals -. */
static bool is_word(const char *text, size_t length, const char *word)
{
	for (size_t i = 0; i < length; i++) {
		if (tolower((unsigned char)text[i]) != word[i] &&
		    !(word[i] && strchr("_-", word[i]) && strchr("_-", text[i])))
			return false;
	}
	return !word[length];
}

static void add_to_list(struct pt_buf *list, const char *word)
{
	pt_buf_printf(list, "%s%s", list->size ? ", " : "", word);
}

/* Returns the index of the word among the first `count` names. */
static int choose(const char *key, const char *text, size_t length, const char *const *names,
		  size_t count, struct pt_error *err)
{
	PT_SCOPED(pt_buf) valid = { 0 };

	for (size_t i = 0; i < count && names[i]; i++) {
		if (is_word(text, length, names[i]))
			return (int)i;
	}
	for (size_t i = 0; i < count && names[i]; i++)
		add_to_list(&valid, names[i]);
	return pt_fail(err, -EINVAL, "%s cannot be \"%.*s\"; use one of %s", key,
		       (int)pt_min(length, 100), text, pt_buf_text(&valid));
}

bool pt_query_groups_by(const struct pt_query *query, enum pt_field field)
{
	for (size_t i = 0; i < query->n_by; i++) {
		if (query->by[i] == field)
			return true;
	}
	return false;
}

bool pt_query_has_filters(const struct pt_query *query)
{
	return query->given & ((1U << PT_FIELDS) - 1);
}

static int add_groups(struct pt_query *query, const char *list, struct pt_error *err)
{
	while (*(list += strspn(list, ", "))) {
		size_t length = strcspn(list, ", ");
		int field = choose("by", list, length, pt_field_names, PT_FIELD_MATCH, err);

		if (field < 0)
			return field;
		if (!pt_query_groups_by(query, field))
			query->by[query->n_by++] = field;
		list += length;
	}
	return 0;
}

static int refuse(const char *key, const char *value, const char *cure, struct pt_error *err)
{
	return pt_fail(err, -EINVAL, "%s cannot be \"%.100s\"; use %s", key, value, cure);
}

static int add_filter(struct pt_query *query, enum pt_field field, const char *value,
		      struct pt_error *err)
{
	const char *key = pt_field_names[field];
	PT_SCOPED(pt_buf) plain = { 0 };
	uint64_t id;

	if (query->filters[field].count == MAX_FILTERS)
		return pt_fail(err, -EINVAL,
			       "%s is given more than %d times; filter by unit or cgroup", key,
			       MAX_FILTERS);
	if (field == PT_FIELD_PID || field == PT_FIELD_TID) {
		if (pt_parse_u64(value, &id) < 0 || id >= UINT32_MAX)
			return refuse(key, value, "a number, and repeat the key for several", err);
		pt_buf_add_decimal(&plain, id);
	} else if (!*value && field != PT_FIELD_COMM && field != PT_FIELD_PROCESS) {
		return pt_fail(err, -EINVAL, "%s is empty; give a value or leave the key out", key);
	} else if (field == PT_FIELD_CGROUP) { /* As "/a/b", and the root as "". */
		value = pt_skip_prefix(value, "/sys/fs/cgroup") ?: value;
		pt_buf_printf(&plain, "/%s", value + strspn(value, "/"));
		while (plain.size && plain.data[plain.size - 1] == '/')
			pt_buf_truncate(&plain, plain.size - 1);
	} else {
		pt_buf_add_text(&plain, value);
	}

	const char *copy = pt_arena_copy(&query->texts, pt_buf_text(&plain), plain.size);
	if (plain.error || !copy || pt_vec_push(&query->filters[field], copy) < 0)
		return pt_fail_memory(err);
	return 0;
}

static int set_duration(const char *key, const char *value, uint64_t *ret_ms, struct pt_error *err)
{
	if (pt_parse_duration(value, ret_ms) < 0 || !*ret_ms || *ret_ms > MAX_DURATION_MS)
		return refuse(key, value, "a duration such as 90s, 5m or 2h", err);
	return 0;
}

static int set_value(struct pt_query *query, enum key key, const char *value, struct pt_error *err)
{
	const char *name = pt_query_keys[key].name;
	size_t length = strlen(value);
	uint64_t number;
	int rc = 0;

	switch (key) {
	case KEY_EVENT:
		query->event = pt_arena_copy(&query->texts, value, length);
		return query->event ? 0 : pt_fail_memory(err);
	case KEY_VIEW:
		rc = choose(name, value, length, pt_view_names, SIZE_MAX, err);
		query->view = rc < 0 ? 0 : rc;
		break;
	case KEY_FORMAT:
		rc = choose(name, value, length, pt_format_names, SIZE_MAX, err);
		query->format = rc < 0 ? 0 : rc;
		break;
	case KEY_SORT:
		rc = choose(name, value, length, sort_names, SIZE_MAX, err);
		query->sort = rc < 0 ? 0 : rc;
		break;
	case KEY_VALUE:
		rc = choose(name, value, length, value_names, SIZE_MAX, err);
		query->fold_weight = rc == 1;
		break;
	case KEY_LAST:
		query->from.kind = PT_INSTANT_AGO;
		return set_duration(name, value, &query->from.ms, err);
	case KEY_INTERVAL:
		return set_duration(name, value, &query->interval_ms, err);
	case KEY_STEP:
		return set_duration(name, value, &query->step_ms, err);
	case KEY_FROM:
	case KEY_TO:
		if (pt_instant_parse(value, key == KEY_FROM ? &query->from : &query->to) < 0)
			return refuse(name, value,
				      "a time such as 2027-01-04T03:00:00Z, Unix seconds or "
				      "milliseconds, now or -2h",
				      err);
		break;
	case KEY_AFTER:
		query->has_after = true;
		if (pt_parse_u64(value, &query->after) < 0)
			return refuse(name, value, "the last seq seen, or 0", err);
		break;
	case KEY_SECONDS:
		if (pt_parse_u64(value, &query->seconds) < 0 || !query->seconds ||
		    query->seconds > MAX_SECONDS)
			return refuse(name, value, "a number from 1 to 3600", err);
		break;
	case KEY_LIMIT:
		if (pt_parse_u64(value, &number) < 0)
			return refuse(name, value, "a number of rows, or 0 for all", err);
		query->limit = pt_min(number, SIZE_MAX);
		break;
	case KEY_INLINE:
		if (pt_parse_bool(value, &query->expand_inline) < 0)
			return refuse(name, value, "1 or 0", err);
		break;
	case KEY_BY:
		return add_groups(query, value, err);
	}
	return rc < 0 ? rc : 0;
}

int pt_query_set(struct pt_query *query, const char *name, const char *value, struct pt_error *err)
{
	PT_SCOPED(pt_buf) valid = { 0 };

	for (int key = 0; pt_query_keys[key].name; key++) {
		if (!(pt_query_keys[key].routes >> query->route & 1) ||
		    !is_word(name, strlen(name), pt_query_keys[key].name))
			continue;
		if (key >= PT_FIELDS && key != KEY_BY && is_given(query, key))
			return pt_fail(err, -EINVAL, "%s is given twice; give it once", name);
		query->given |= 1U << key;
		return key < PT_FIELDS ? add_filter(query, key, value, err)
				       : set_value(query, key, value, err);
	}
	for (const struct pt_query_key *key = pt_query_keys; key->name; key++) {
		if (key->routes >> query->route & 1)
			add_to_list(&valid, key->name);
	}
	return pt_fail(err, -EINVAL, "\"%.100s\" is not a key here; use %s", name,
		       pt_buf_text(&valid));
}

static int settle_format(struct pt_query *query, struct pt_error *err)
{
	const char *format = pt_format_names[query->format];
	bool for_compilers = pt_format_is_for_compilers(query->format);
	enum pt_view view = for_compilers ? PT_VIEW_BRANCHES : PT_VIEW_STACKS;

	if (is_given(query, KEY_VALUE) && query->format != PT_FORMAT_FOLDED)
		return pt_fail(err, -EINVAL, "value applies only to format=folded");
	if (query->format == PT_FORMAT_JSON || query->format == PT_FORMAT_ROWS)
		return 0;
	if (query->route == PT_ROUTE_TIMELINE)
		return pt_fail(err, -EINVAL, "a timeline cannot be %s; use json or rows", format);
	if (query->route == PT_ROUTE_STREAM && (for_compilers || query->format == PT_FORMAT_PPROF))
		return pt_fail(err, -EINVAL,
			       "%s cannot be streamed; ask for a profile, or use json, rows, "
			       "folded or tree",
			       format);
	if (is_given(query, KEY_VIEW) && query->view != view)
		return pt_fail(err, -EINVAL, "format=%s always shows %s; leave the view out",
			       format, pt_view_names[view]);
	query->view = view;

	if (for_compilers && !query->filters[PT_FIELD_OBJECT].count)
		return pt_fail(err, -EINVAL, "format=%s describes one binary; name it with object",
			       format);
	if (for_compilers && (query->n_by || query->limit || query->expand_inline))
		return pt_fail(err, -EINVAL, "format=%s takes no by, limit or inline", format);
	if (is_given(query, KEY_BY))
		return 0;
	if (query->format == PT_FORMAT_FOLDED)
		return add_groups(query, "comm", err);
	return query->format == PT_FORMAT_PPROF ? add_groups(query, "pid,comm,unit", err) : 0;
}

static int settle_sort(struct pt_query *query, struct pt_error *err)
{
	static const struct {
		unsigned sorts;
		const char *names;
	} valid[] = {
#define SORT(name) (1U << PT_SORT_##name)
		[PT_VIEW_FUNCTIONS] = { SORT(TOTAL), "weight, total or count" },
		[PT_VIEW_STACKS] = { 0, "weight or count" },
		[PT_VIEW_TOTALS] = { 0, "weight or count" },
		[PT_VIEW_BRANCHES] = { SORT(MISPREDICTED) | SORT(CYCLES),
				       "count, mispredicted or cycles" },
		[PT_VIEW_BLOCKS] = { SORT(CYCLES), "count or cycles" },
		[PT_VIEW_CALLS] = { 0, "count" },
#undef SORT
	};

	if (query->sort > PT_SORT_COUNT && !(valid[query->view].sorts >> query->sort & 1))
		return pt_fail(err, -EINVAL, "the %s view cannot be sorted by %s; use %s",
			       pt_view_names[query->view], sort_names[query->sort],
			       valid[query->view].names);
	if (query->sort == PT_SORT_WEIGHT && pt_view_is_of_branches(query->view))
		query->sort = PT_SORT_COUNT;
	return 0;
}

static int settle_times(const struct pt_query *query, struct pt_error *err)
{
	if (is_given(query, KEY_LAST) && (is_given(query, KEY_FROM) || is_given(query, KEY_TO)))
		return pt_fail(err, -EINVAL, "give either last, or from and to");
	if (query->from.kind && query->from.kind == query->to.kind &&
	    pt_instant_ms(&query->from, UINT64_MAX) >= pt_instant_ms(&query->to, UINT64_MAX))
		return pt_fail(err, -EINVAL, "from must be earlier than to");
	return 0;
}

int pt_query_finish(struct pt_query *query, struct pt_error *err)
{
	if (query->route == PT_ROUTE_SCRAPE) {
		query->format = PT_FORMAT_PPROF;
		query->seconds = query->seconds ?: DEFAULT_SECONDS;
	}
	if (query->route == PT_ROUTE_TIMELINE) {
		query->view = PT_VIEW_TOTALS;
		query->step_ms = query->step_ms ?: DEFAULT_STEP_MS;
	} else if (query->format == PT_FORMAT_JSON && !is_given(query, KEY_LIMIT)) {
		query->limit = DEFAULT_LIMIT;
	}

	int rc = settle_format(query, err);
	if (rc == 0)
		rc = settle_sort(query, err);
	return rc < 0 ? rc : settle_times(query, err);
}

void pt_query_clear(struct pt_query *query)
{
	for (int field = 0; field < PT_FIELDS; field++)
		pt_vec_clear(&query->filters[field]);
	pt_arena_clear(&query->texts);
}

void pt_query_fingerprint(const struct pt_query *query, struct pt_buf *out)
{
	const uint64_t numbers[] = { query->route,	 query->view,	     query->format,
				     query->sort,	 query->limit,	     query->expand_inline,
				     query->fold_weight, query->interval_ms, query->seconds,
				     query->n_by };

	pt_buf_add(out, numbers, sizeof(numbers));
	pt_buf_add(out, query->by, query->n_by * sizeof(*query->by));
	for (int field = 0; field < PT_FIELDS; field++) {
		pt_for_each(value, &query->filters[field]) {
			pt_buf_add_char(out, (char)field);
			pt_buf_add(out, *value, strlen(*value) + 1);
		}
	}
}
