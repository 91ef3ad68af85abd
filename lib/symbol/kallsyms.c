#include "symbol/kallsyms.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/io.h"
#include "base/log.h"
#include "symbol/store.h"

struct pt_build_id pt_kallsyms_build_id(void)
{
	PT_SCOPED(pt_buf) notes = { 0 };
	struct pt_build_id id = { 0 };

	if (pt_read_file("/sys/kernel/notes", &notes) == 0)
		pt_build_id_find(notes.data, notes.size, 4, &id);
	return id;
}

static int ask_for(struct pt_objects *objects, enum pt_file_kind kind)
{
	const struct pt_file_request request = { .kind = kind };
	struct pt_file file;

	int r = pt_files_open(objects->files_socket, &request, objects->cancel_fd, &file);
	return r < 0 ? r : file.parcel;
}

uint64_t pt_kallsyms_modules_hash(struct pt_objects *objects)
{
	PT_AUTO_FD parcel = ask_for(objects, PT_FILE_MODULES);
	PT_AUTO_FD fd = parcel < 0 ? parcel : pt_parcel_unwrap(parcel);
	PT_SCOPED(pt_buf) text = { 0 };
	uint64_t hash = 0;

	if (fd < 0 || pt_read_all(fd, &text) < 0)
		return 0;
	/* Of "name size users dependents state address", the middle changes all the time. */
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *address = strstr(line, " 0x");

		if (address)
			hash = XXH3_64bits_withSeed(line, strcspn(line, " "),
						    hash + strtoull(address, NULL, 16));
	}
	return hash;
}

/* Takes over the parcel, which may be -errno. */
static int read_tables(struct pt_objects *objects, int fd, enum pt_indexer_task task,
		       const char *anchor, struct pt_tables **ret)
{
	PT_AUTO_FD parcel = fd;
	struct pt_indexer_call call = { .request.task = task, .parcel = parcel, .offsets_fd = -1 };

	if (parcel < 0)
		return parcel;
	*ret = pt_tables_new();
	if (!*ret)
		return -ENOMEM;
	snprintf(call.request.anchor, sizeof(call.request.anchor), "%s", anchor);
	pt_tables_fill(objects, *ret, &call, "the kernel");
	return 0;
}

static int read_running(struct pt_objects *objects, enum pt_indexer_task task, const char *anchor,
			struct pt_tables **ret)
{
	return read_tables(objects, ask_for(objects, PT_FILE_KALLSYMS), task, anchor, ret);
}

struct pt_tables *pt_kallsyms_read_live(struct pt_objects *objects, enum pt_indexer_task task)
{
	struct pt_tables *tables = NULL;

	int r = read_running(objects, task, "", &tables);
	if (r < 0 && r != -ECANCELED)
		pt_log(LOG_WARNING, "no names for the kernel: cannot read /proc/kallsyms: %s",
		       strerror(-r));
	return tables;
}

const struct pt_index_region *pt_kallsyms_core(const struct pt_tables *tables)
{
	size_t count = 0;
	const struct pt_index_region *first =
		tables ? pt_index_regions(&tables->index, &count) : NULL;

	return count && !first->name[0] ? first : NULL;
}

/* With no build ID to go by, the running kernel is the recorded one only if it has the same name
 * and lies at the same, random address. */
static int read_if_same_boot(struct pt_objects *objects, const char *anchor, uint64_t address,
			     struct pt_tables **ret)
{
	int r = pt_store_is_here(objects->store)
			? read_running(objects, PT_INDEXER_KALLSYMS, anchor, ret)
			: -ENOENT;
	const struct pt_index_region *core = r < 0 ? NULL : pt_kallsyms_core(*ret);

	if (!core || core->address == address)
		return r;
	pt_tables_unref(objects, PT_MOVE(*ret));
	return -ENOENT;
}

int pt_kallsyms_read_recorded(struct pt_objects *objects, const struct pt_build_id *id,
			      const char *anchor, uint64_t address, struct pt_tables **ret)
{
	struct pt_file_request request = { .claim.build_id = *id, .path = "/boot/vmlinux" };
	struct pt_file vmlinux;

	if (!id->size)
		return read_if_same_boot(objects, anchor, address, ret);

	/* perf's copy comes first, as the kernel takes ten times as long to print its own. */
	PT_AUTO_FD copy = pt_store_open_kallsyms(objects->store, id);
	int r = read_tables(objects, copy < 0 ? copy : pt_parcel_wrap(copy), PT_INDEXER_KALLSYMS,
			    anchor, ret);
	if (r == -ENOMEM || pt_kallsyms_core(*ret))
		return r;
	pt_tables_unref(objects, PT_MOVE(*ret));

	r = pt_store_open_binary(objects->store, &request, &vmlinux);
	if (r == 0)
		return read_tables(objects, vmlinux.parcel, PT_INDEXER_VMLINUX, anchor, ret);

	struct pt_build_id running = pt_kallsyms_build_id();
	return pt_build_id_equal(id, &running)
		       ? read_running(objects, PT_INDEXER_KALLSYMS, anchor, ret)
		       : r;
}
