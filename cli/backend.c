#include "cli/backend.h"

#include <sys/stat.h>

#include "base/text.h"

int pt_backend_new(const struct pt_options *options, const char *input, bool whole,
		   struct pt_backend **ret, struct pt_error *err)
{
	struct pt_local_options local = { .own = &options->own, .input = input, .whole = whole };

	return input ? pt_local_new(&local, ret, err) : pt_remote_new(options->socket, ret, err);
}

static void copy_resolved(struct pt_keys *copy, const struct pt_keys *keys, uint64_t now_ms)
{
	pt_keys_add_all(copy, keys);
	pt_keys_resolve_clock(copy, now_ms);
}

int pt_backend_ask(struct pt_backend *backend, const struct pt_keys *keys, struct pt_reply *reply,
		   struct pt_error *err)
{
	PT_SCOPED(pt_keys) resolved = { 0 };

	if (keys)
		copy_resolved(&resolved, keys, backend->now_ms);
	return backend->ask(backend, keys ? &resolved : NULL, reply, err);
}

int pt_backend_ask_json(struct pt_backend *backend, const struct pt_keys *keys, json_t **ret,
			struct pt_error *err)
{
	PT_SCOPED(pt_reply) reply = { 0 };

	int r = pt_backend_ask(backend, keys, &reply, err);
	return r < 0 ? r : pt_json_parse(&reply.body, ret, err);
}

int pt_backend_ask_all_rows(struct pt_backend *backend, const struct pt_keys *keys,
			    enum pt_view view, json_t **ret, struct pt_error *err)
{
	/* Spelled out, a busy host's stacks are more than the daemon sends in one reply. */
	bool as_tree = view == PT_VIEW_STACKS;
	PT_SCOPED(pt_keys) all = { 0 };
	json_auto_t *profile = NULL;

	pt_keys_add_all(&all, keys);
	pt_keys_set(&all, "limit", "0");
	pt_keys_set(&all, "format", as_tree ? "tree" : NULL);
	int r = pt_backend_ask_json(backend, &all, &profile, err);
	if (r < 0)
		return r;
	if (as_tree && pt_json_unfold_tree(profile) < 0)
		return pt_fail_memory(err);
	*ret = PT_MOVE(profile);
	return 0;
}

static int identify(const char *path, struct pt_build_id *ret, struct pt_error *err)
{
	static const struct pt_source no_source;
	struct pt_objects_options options = { .source = &no_source, .files_socket = -1 };
	PT_AUTO(pt_objects) objects = NULL;

	int r = pt_objects_new(&options, &objects, err);
	if (r < 0)
		return r;
	if (pt_objects_identify(objects, path, ret, err) < 0)
		ret->size = 0;
	return 0;
}

static int resolve_object(struct pt_options *options, struct pt_keys *keys, struct pt_key *key,
			  struct pt_error *err)
{
	PT_SCOPED(pt_buf) value = { 0 };
	struct pt_build_id id;
	struct stat file;

	if (stat(key->value, &file) < 0 || !S_ISREG(file.st_mode))
		return 0;
	int r = identify(key->value, &id, err);
	if (r < 0)
		return r;

	/* Without a build ID it is known by its path. A bare name may not mean this file at all. */
	if (!id.size && !strchr(key->value, '/'))
		return 0;
	PT_AUTO_FREE char *path = realpath(key->value, NULL);
	if (!path)
		return pt_fail(err, -EIO, "cannot resolve %s: %m", key->value);
	if (id.size)
		pt_text_add_hex(&value, id.bytes, id.size);
	else
		pt_buf_add_text(&value, path);

	pt_keys_add(&options->own, "symbols", path);
	key->value = pt_arena_copy(&keys->texts, pt_buf_text(&value), value.size);
	return !key->value || value.error || options->own.error ? pt_fail_memory(err) : 0;
}

int pt_question_prepare(struct pt_options *options, struct pt_keys *keys, struct pt_query *query,
			struct pt_error *err)
{
	PT_SCOPED(pt_keys) resolved = { 0 };

	copy_resolved(&resolved, keys, 0);
	int r = pt_keys_to_query(&resolved, query, err);
	pt_for_each(key, &keys->list)
		if (r >= 0 && pt_streq(key->name, "object"))
			r = resolve_object(options, keys, key, err);
	return r;
}
