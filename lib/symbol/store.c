#include "symbol/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arena.h"

/* A file that the user gave, alone or in a folder. It may have been renamed since it ran. */
struct given {
	const char *path;
	struct pt_build_id build_id;
};

struct pt_store {
	const struct pt_source *source;
	PT_VEC(struct given) files;
	PT_VEC(const char *) folders;
	struct pt_arena paths;
	char cache[PATH_MAX];
};

/* Yields an empty path, which opens nothing, if it is too long. */
PT_PRINTF(2, 3) static const char *make_path(char path[PATH_MAX], const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (vsnprintf(path, PATH_MAX, format, args) >= PATH_MAX)
		*path = '\0';
	va_end(args);
	return path;
}

static int add_file(struct pt_store *store, const char *path)
{
	PT_AUTO_FD fd = pt_file_open_regular(AT_FDCWD, path);
	struct pt_outline outline;

	int r = fd < 0 ? fd : pt_outline_read(fd, &outline);
	if (r < 0)
		return r;
	path = pt_arena_copy(&store->paths, path, strlen(path));
	return path ? pt_vec_push(&store->files, (struct given){ path, outline.build_id })
		    : -ENOMEM;
}

static int add_folder(struct pt_store *store, const char *folder)
{
	struct dirent **names;
	char path[PATH_MAX];

	folder = pt_arena_copy(&store->paths, folder, strlen(folder));
	if (!folder || pt_vec_push(&store->folders, folder) < 0)
		return -ENOMEM;

	int count = scandir(folder, &names, NULL, alphasort), r = 0;
	if (count < 0)
		return pt_errno();
	for (int i = 0; i < count; i++) {
		if (add_file(store, make_path(path, "%s/%s", folder, names[i]->d_name)) == -ENOMEM)
			r = -ENOMEM;
		free(names[i]);
	}
	free(names);
	return r;
}

static int add_given(struct pt_store *store, const char *given, struct pt_error *err)
{
	PT_AUTO_FREE char *path = realpath(given, NULL);
	struct stat st;
	int r;

	if (!path || stat(path, &st) < 0)
		r = pt_errno();
	else
		r = S_ISDIR(st.st_mode) ? add_folder(store, path) : add_file(store, path);

	if (r == -ENOMEM)
		return pt_fail_memory(err);
	if (r == -ENOEXEC)
		return pt_fail(err, -EINVAL, "%s is neither an ELF file nor a folder", given);
	return r < 0 ? pt_fail(err, -EINVAL, "cannot read symbols from %s: %s", given, strerror(-r))
		     : 0;
}

int pt_store_new(const struct pt_objects_options *options, struct pt_store **ret,
		 struct pt_error *err)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");

	PT_AUTO(pt_store) store = calloc(1, sizeof(*store));
	if (!store)
		return pt_fail_memory(err);
	store->source = options->source;
	if (cache)
		make_path(store->cache, "%s", cache);
	else
		make_path(store->cache, "%s/.debug", home ? home : "");

	for (size_t i = 0; i < options->n_symbol_paths; i++) {
		int r = add_given(store, options->symbol_paths[i], err);
		if (r < 0)
			return r;
	}
	*ret = PT_MOVE(store);
	return 0;
}

void pt_store_free(struct pt_store *store)
{
	if (!store)
		return;
	pt_vec_clear(&store->files);
	pt_vec_clear(&store->folders);
	pt_arena_clear(&store->paths);
	free(store);
}

bool pt_store_is_here(const struct pt_store *store)
{
	struct utsname here;

	return uname(&here) == 0 && pt_streq(here.nodename, store->source->host) &&
	       pt_streq(here.release, store->source->release);
}

struct search {
	const struct pt_file_claim *claim;  /* NULL takes any file. */
	const struct pt_file_facts *binary; /* Set if it is its debug file that is wanted. */
	struct pt_file *file;
	char path[PATH_MAX]; /* Last tried. */
	int result;
};

/* A debug file has the build ID of its binary, but no code. */
static bool has_code(const struct pt_outline *outline)
{
	for (size_t i = 0; i < outline->n_segments; i++)
		if (outline->segments[i].executable && outline->segments[i].size > 0)
			return true;
	return false;
}

static bool try_path(struct search *search)
{
	const struct pt_file_facts *facts = &search->file->facts;
	int r = pt_file_adopt(pt_file_open_regular(AT_FDCWD, search->path), search->claim,
			      search->file);

	if (r >= 0 &&
	    (search->binary ? facts->size == search->binary->size : !has_code(&facts->outline))) {
		pt_file_clear(search->file);
		r = -ENOENT;
	}
	if (r >= 0 || search->result == -ENOENT)
		search->result = r;
	return r >= 0;
}

#define found_at(search, ...) (make_path((search)->path, __VA_ARGS__), try_path(search))

/* With no build ID recorded, the user's word and the file's name have to do. */
static bool found_given(const struct pt_store *store, struct search *search, const char *recorded)
{
	pt_for_each(given, &store->files) {
		bool likely =
			search->claim
				? pt_build_id_equal(&given->build_id, &search->claim->build_id)
				: pt_streq(pt_base_name(given->path), pt_base_name(recorded));

		if (likely && found_at(search, "%s", given->path))
			return true;
	}
	pt_for_each(folder, &store->folders)
		if (found_at(search, "%s/%s", *folder, recorded))
			return true;
	return false;
}

/* Under perf's cache, and under given folders that are laid out like it or like /usr/lib/debug. */
static bool found_by_id(const struct pt_store *store, struct search *search, const char *suffix)
{
	char id[PT_BUILD_ID_PATH_SIZE];

	pt_build_id_path(&search->claim->build_id, id);
	pt_for_each(folder, &store->folders)
		if (found_at(search, "%s/.build-id/%s%s", *folder, id, suffix))
			return true;
	return found_at(search, "%s/.build-id/%s%s", store->cache, id, suffix);
}

static bool found_binary(const struct pt_store *store, struct search *search,
			 const struct pt_file_request *request)
{
	const struct pt_file_claim *claim = &request->claim;
	bool has_path = request->path[0] == '/';

	if (claim->build_id.size) {
		search->claim = claim;
		return found_given(store, search, request->path) ||
		       (has_path && found_at(search, "%s", request->path)) ||
		       found_by_id(store, search, has_path ? "/elf" : "/vdso");
	}
	if (found_given(store, search, request->path))
		return true;
	search->claim = claim->inode ? claim : NULL;
	return has_path && (claim->inode || pt_store_is_here(store)) &&
	       found_at(search, "%s", request->path);
}

int pt_store_open_binary(const struct pt_store *store, struct pt_file_request *request,
			 struct pt_file *ret)
{
	struct search search = { .file = ret, .result = -ENOENT };

	if (found_binary(store, &search, request))
		memcpy(request->path, search.path, sizeof(request->path));
	return search.result;
}

int pt_store_open_debug(const struct pt_store *store, const struct pt_file_request *request,
			const struct pt_file_facts *binary, struct pt_file *ret)
{
	struct search search = { .claim = &request->claim, .binary = binary, .file = ret };
	struct pt_file_request local = *request;

	if (request->claim.build_id.size &&
	    (found_given(store, &search, request->link) || found_by_id(store, &search, ".debug") ||
	     found_by_id(store, &search, "/debug")))
		return 0;
	local.pid = local.tid = getpid(); /* Those of the recording are strangers by now. */
	local.cgroup = 0;
	return pt_files_open(-1, &local, -1, ret);
}

int pt_store_open_kallsyms(const struct pt_store *store, const struct pt_build_id *id)
{
	char path[PATH_MAX], name[PT_BUILD_ID_PATH_SIZE];

	pt_build_id_path(id, name);
	make_path(path, "%s/.build-id/%s/kallsyms", store->cache, name);
	return id->size ? pt_file_open_regular(AT_FDCWD, path) : -ENOENT;
}

int pt_store_open_jit_map(const struct pt_store *store, uint32_t pid)
{
	char path[PATH_MAX];
	struct stat st;

	pt_for_each(folder, &store->folders) {
		int fd = pt_file_open_regular(AT_FDCWD,
					      make_path(path, "%s/perf-%u.map", *folder, pid));
		if (fd >= 0)
			return fd;
	}
	if (!pt_store_is_here(store))
		return -ENOENT;

	PT_AUTO_FD fd = pt_file_open_regular(AT_FDCWD, make_path(path, "/tmp/perf-%u.map", pid));
	if (fd >= 0 && (fstat(fd, &st) < 0 || (st.st_uid != 0 && st.st_uid != geteuid())))
		return -EPERM;
	return PT_MOVE_FD(fd);
}
