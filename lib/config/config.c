#include "config/config.h"

#include <strings.h>

#include "base/io.h"
#include "base/parse.h"
#include "config/ini.h"
#include "config/spec.h"
#include "config/words.h"

#define INSTALLED_PATH PT_SYSCONFDIR "/perftap/perftap.conf"
#define MAX_FILE_BYTES PT_MIB

enum key {
	KEY_WINDOW,
	KEY_MEMORY,
	KEY_RING_SIZE,
	KEY_FEED,
};

static const struct pt_word keys[] = {
	{ "window", KEY_WINDOW },
	{ "memory", KEY_MEMORY },
	{ "ring-size", KEY_RING_SIZE },
	{ "feed", KEY_FEED },
	{ NULL },
};

static const char *const daemon_events[] = {
	"cpu-clock/name=cpu,call-graph=auto/",
	"taken-branches/name=branches,branch-type=any,optional=yes/",
};

static const char *const close_look_events[] = { "cpu-clock/name=cpu/" };

struct loader {
	struct pt_config *config;
	enum pt_purpose purpose;
	unsigned daemon_line; /* Of that section; 0 until it comes. */
	uint32_t daemon_given;
	struct pt_spec_draft draft; /* Its spec is NULL outside an event's section. */
	unsigned event_line;
	unsigned blamed_line; /* Set if a failure is not on the line being read. */
};

static bool means_no(const char *value)
{
	bool yes;
	return pt_parse_bool(value, &yes) == 0 && !yes;
}

/* A failure says only what is valid. */
static int set_daemon_key(struct pt_config *config, enum key key, const char *value,
			  struct pt_error *err)
{
	uint64_t n = 0;

	switch (key) {
	case KEY_WINDOW:
		if (pt_parse_duration(value, &n) < 0 || n < 100 || n > UINT64_C(3600) * 1000)
			return pt_fail(err, -EINVAL, "use a duration from 100ms to 1h");
		config->window_ms = n;
		break;
	case KEY_MEMORY:
		if (pt_parse_size(value, &n) < 0 || n < PT_MIB)
			return pt_fail(err, -EINVAL, "use a size of 1M or more, such as 128M");
		config->memory_bytes = n;
		break;
	case KEY_RING_SIZE:
		if (strcasecmp(value, "auto") != 0 &&
		    (pt_parse_size(value, &n) < 0 || !pt_is_pow2(n) || n < 4 * PT_KIB ||
		     n > 1024 * PT_MIB))
			return pt_fail(err, -EINVAL, "use auto, or a power of two from 4K to 1G");
		config->ring_bytes = n;
		break;
	case KEY_FEED:
		if (means_no(value))
			break;
		if (value[0] != '/' || strlen(value) >= sizeof(config->feed_path))
			return pt_fail(err, -EINVAL,
				       "use off, or an absolute path of under %zu bytes",
				       sizeof(config->feed_path));
		memcpy(config->feed_path, value, strlen(value));
		break;
	}
	return 0;
}

static struct pt_spec *next_event(struct pt_config *config, struct pt_error *err)
{
	if (config->n_events < PT_MAX_EVENTS)
		return &config->events[config->n_events];
	pt_error_set(err, "there are too many events; use at most %d", PT_MAX_EVENTS);
	return NULL;
}

/* Counts the event that next_event gave, if it gets on with the earlier ones. */
static int admit_event(struct pt_config *config, struct pt_error *err)
{
	for (size_t i = 0; i < config->n_events; i++)
		if (pt_spec_check_pair(&config->events[i], &config->events[config->n_events], err) <
		    0)
			return -EINVAL;
	config->n_events++;
	return 0;
}

static int end_section(struct loader *loader, struct pt_error *err)
{
	const struct pt_spec *spec = loader->draft.spec;

	if (spec && (pt_spec_finish(&loader->draft, loader->purpose, err) < 0 ||
		     admit_event(loader->config, err) < 0)) {
		loader->blamed_line = loader->event_line;
		return pt_fail(err, -EINVAL, "event %s: %s", spec->name, err->message);
	}
	loader->draft.spec = NULL;
	return 0;
}

static int begin_event(struct loader *loader, unsigned line, const char *name, struct pt_error *err)
{
	struct pt_spec *spec = next_event(loader->config, err);

	if (!spec)
		return -EINVAL;
	loader->event_line = line;
	pt_spec_begin(&loader->draft, spec);
	return pt_spec_set(&loader->draft, "name", name, err);
}

static int begin_section(struct loader *loader, unsigned line, const char *section,
			 struct pt_error *err)
{
	static const char padding[] = " \t\"'";
	const char *kind = section + strspn(section, padding);
	size_t kind_length = strcspn(kind, padding);
	const char *rest = kind + kind_length + strspn(kind + kind_length, padding);
	PT_AUTO_FREE char *name = strdup(rest);

	if (!name)
		return pt_fail_memory(err);
	for (size_t length = strlen(name); length && strchr(padding, name[length - 1]);)
		name[--length] = '\0';

	if (end_section(loader, err) < 0)
		return -EINVAL;
	if (pt_word_is(kind, kind_length, "event") && name[0])
		return begin_event(loader, line, name, err);
	if (!pt_word_is(kind, kind_length, "daemon") || name[0])
		return pt_fail(err, -EINVAL, "unknown section [%s]; use [daemon] or [event NAME]",
			       section);
	if (loader->daemon_line)
		return pt_fail(err, -EINVAL,
			       "there is already a [daemon], on line %u; merge the two",
			       loader->daemon_line);
	loader->daemon_line = line;
	return 0;
}

static int visit(void *context, unsigned line, const char *section, const char *key,
		 const char *value, struct pt_error *err)
{
	struct loader *loader = context;

	if (!key)
		return begin_section(loader, line, section, err);
	if (loader->draft.spec)
		return pt_spec_set(&loader->draft, key, value, err);
	if (!loader->daemon_line)
		return pt_fail(err, -EINVAL,
			       "%s is in no section; put it under [daemon] or [event NAME]", key);

	int index = pt_key_claim(keys, key, value, &loader->daemon_given, err);
	if (index < 0)
		return index;
	if (set_daemon_key(loader->config, index, value, err) < 0)
		return pt_key_refuse(key, value, err);
	return 0;
}

static int apply_file(struct pt_config *config, const struct pt_config_origin *origin,
		      const char *text, size_t size, struct pt_error *err)
{
	struct loader loader = { .config = config, .purpose = origin->purpose };
	unsigned line = 0;

	int r = pt_ini_parse(text, size, visit, &loader, &line, err);
	if (r == 0)
		r = end_section(&loader, err);
	if (r == -EINVAL)
		pt_error_set(err, "%s:%u: %s", origin->path ?: INSTALLED_PATH,
			     loader.blamed_line ?: line, err->message);
	return r;
}

static int replace_events(struct pt_config *config, enum pt_purpose purpose,
			  const char *const *texts, size_t count, struct pt_error *err)
{
	memset(config->events, 0, config->n_events * sizeof(config->events[0]));
	config->n_events = 0;
	for (size_t i = 0; i < count; i++) {
		struct pt_spec *spec = next_event(config, err);
		int r = spec ? pt_spec_parse(texts[i], purpose, spec, err) : -EINVAL;

		if (r == 0)
			r = admit_event(config, err);
		if (r < 0)
			return pt_fail(err, r, "-e '%.200s': %s", texts[i], err->message);
	}
	return 0;
}

static int apply_options(struct pt_config *config, const struct pt_config_origin *origin,
			 struct pt_error *err)
{
	enum pt_purpose purpose = origin->purpose;

	if (origin->window && set_daemon_key(config, KEY_WINDOW, origin->window, err) < 0)
		return pt_key_refuse("--window", origin->window, err);
	if (origin->memory && set_daemon_key(config, KEY_MEMORY, origin->memory, err) < 0)
		return pt_key_refuse("--memory", origin->memory, err);

	if (origin->n_specs)
		return replace_events(config, purpose, origin->specs, origin->n_specs, err);
	if (config->n_events)
		return 0;
	if (purpose == PT_PURPOSE_CLOSE_LOOK)
		return replace_events(config, purpose, close_look_events,
				      PT_COUNT(close_look_events), err);
	return replace_events(config, purpose, daemon_events, PT_COUNT(daemon_events), err);
}

int pt_config_parse(const struct pt_config_origin *origin, const char *text, size_t size,
		    struct pt_config **ret, struct pt_error *err)
{
	PT_AUTO_FREE struct pt_config *config = calloc(1, sizeof(*config));

	if (!config)
		return pt_fail_memory(err);
	config->window_ms = 1000;
	config->memory_bytes = 128 * PT_MIB;

	int r = apply_file(config, origin, text, size, err);
	if (r == 0)
		r = apply_options(config, origin, err);
	if (r == 0)
		*ret = PT_MOVE(config);
	return r;
}

int pt_config_load(const struct pt_config_origin *origin, struct pt_config **ret,
		   struct pt_error *err)
{
	PT_SCOPED(pt_buf) text = { .limit = MAX_FILE_BYTES };
	const char *path = origin->path ?: INSTALLED_PATH;
	int r = 0;

	if (origin->path || origin->purpose == PT_PURPOSE_DAEMON)
		r = pt_read_file(path, &text);
	if (r == -ENOMEM)
		return pt_fail_memory(err);
	if (r == -EFBIG)
		return pt_fail(err, -EINVAL, "%s is over 1M, too large for a config file", path);
	if (r < 0 && (r != -ENOENT || origin->path))
		return pt_fail(err, -EINVAL, "cannot read %s: %s", path, strerror(-r));
	return pt_config_parse(origin, pt_buf_text(&text), text.size, ret, err);
}
