#include "softlbr/maps.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "opener/maps.h"
#include "opener/outline.h"
#include "softlbr/status.h"

#define PLAIN_PROT (PROT_READ | PROT_WRITE)

int pt_maps_read(struct pt_maps *maps, uint32_t tid)
{
	int r = pt_thread_file_read(tid, "maps", &maps->text);

	maps->tid = tid;
	maps->read_ns = pt_now_ns();
	for (char *rest = maps->text.data, *line; r == 0 && (line = strsep(&rest, "\n"));) {
		struct pt_region region = {};

		if (pt_maps_parse_line(line, &region.map))
			r = pt_vec_push(&maps->regions, region);
	}
	return r;
}

void pt_maps_clear(struct pt_maps *maps)
{
	pt_vec_clear(&maps->regions);
	pt_buf_clear(&maps->text);
}

/* The first region that ends after the address, or NULL. */
static struct pt_region *find_from(const struct pt_maps *maps, uint64_t address)
{
	size_t low = 0, high = maps->regions.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct pt_mmap *map = &maps->regions.items[middle].map;

		if (map->start + map->length <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < maps->regions.count ? &maps->regions.items[low] : NULL;
}

struct pt_region *pt_maps_find(const struct pt_maps *maps, uint64_t address)
{
	struct pt_region *region = find_from(maps, address);
	return region && region->map.start <= address ? region : NULL;
}

static bool is_same(const struct pt_mmap *a, const struct pt_mmap *b)
{
	return a->start == b->start && a->length == b->length && a->offset == b->offset &&
	       a->inode == b->inode && a->prot == b->prot && pt_streq(a->path, b->path);
}

void pt_maps_inherit(struct pt_maps *maps, const struct pt_maps *old)
{
	pt_for_each(region, &maps->regions) {
		const struct pt_region *before = pt_maps_find(old, region->map.start);

		if (before && is_same(&before->map, &region->map)) {
			region->kind = before->kind;
			region->described = before->described;
		}
	}
}

/* Reading what is inaccessible fails by itself, so that needs no entry either. */
static bool is_plain(const struct pt_mmap *map)
{
	return !map->inode && (map->prot == PLAIN_PROT || map->prot == PROT_NONE);
}

bool pt_maps_survive(const struct pt_maps *maps, const struct pt_mmap *added)
{
	for (const struct pt_region *old = find_from(maps, added->start);
	     old && old->map.start < added->start + added->length;
	     old = find_from(maps, old->map.start + old->map.length))
		if (!is_plain(&old->map))
			return false;
	return is_plain(added);
}

/* Returns a descriptor that has not opened the file, or -1 if another file has its name now. */
static int locate(const struct pt_maps *maps, const struct pt_mmap *map, mode_t *ret_mode)
{
	char path[PATH_MAX + 32];
	struct statx about;

	snprintf(path, sizeof(path), "/proc/%u/root%s", maps->tid, map->path);
	PT_AUTO_FD fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &about) < 0 ||
	    about.stx_ino != map->inode)
		return -1;
	*ret_mode = about.stx_mode;
	return PT_MOVE_FD(fd);
}

static bool starts_with_any(const char *path, const char *const *prefixes)
{
	while (*prefixes && !pt_skip_prefix(path, *prefixes))
		prefixes++;
	return *prefixes;
}

/* The kernel refuses to read device registers for us, but not every driver's buffers. */
static bool is_device(const struct pt_maps *maps, const struct pt_mmap *map)
{
	static const char *const memory[] = { "[anon_shmem:", "/dev/shm/", "/dev/hugepages/",
					      "/dev/zero (deleted)", NULL };
	static const char *const devices[] = { "/dev/", "/dmabuf", "/proc/", "/sys/", NULL };
	mode_t mode;

	if (!map->inode || starts_with_any(map->path, memory))
		return false;
	if (map->path[0] != '/' || starts_with_any(map->path, devices))
		return true;

	PT_AUTO_FD fd = locate(maps, map, &mode);
	return fd >= 0 && !S_ISREG(mode);
}

static int fetch(void *maps_ptr, uint64_t address, uint8_t *ret)
{
	const struct pt_maps *maps = maps_ptr;
	struct pt_region *region = pt_maps_find(maps, address);
	struct iovec local = { ret, PT_PAGE_BYTES }, remote = { (void *)address, PT_PAGE_BYTES };

	if (region && region->kind == PT_REGION_UNCHECKED)
		region->kind = is_device(maps, &region->map) ? PT_REGION_DEVICE : PT_REGION_MEMORY;
	if ((region && region->kind == PT_REGION_DEVICE) ||
	    process_vm_readv(maps->tid, &local, 1, &remote, 1, 0) != PT_PAGE_BYTES)
		return 0;
	if (!region || is_plain(&region->map))
		return PLAIN_PROT;

	/* Code and constants. Making them writable would end this list's use. */
	const struct pt_mmap *map = &region->map;
	bool constant = map->inode && map->flags == MAP_PRIVATE && !(map->prot & PROT_WRITE);
	return map->prot | (constant ? PT_PAGE_CONSTANT : 0);
}

struct pt_pager pt_maps_pager(struct pt_maps *maps)
{
	return (struct pt_pager){ .fetch = fetch, .context = maps, .space = maps->read_ns };
}

void pt_maps_build_id(const struct pt_maps *maps, const struct pt_mmap *map,
		      struct pt_build_id *ret)
{
	struct pt_outline outline;
	char path[32];
	mode_t mode;

	PT_AUTO_FD place = map->inode ? locate(maps, map, &mode) : -1;
	if (place < 0 || !S_ISREG(mode))
		return;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);

	PT_AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0 && pt_outline_read(fd, &outline) == 0)
		*ret = outline.build_id;
}
