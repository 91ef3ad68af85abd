#include "unwind/resolve.h"

static struct pt_region unknown(enum pt_level level, uint64_t address)
{
	uint32_t object = level == PT_LEVEL_KERNEL ? PT_OBJECT_ID_KERNEL : PT_OBJECT_ID_UNKNOWN;
	return (struct pt_region){ address, 1, pt_frame_make(level, object, PT_NO_OFFSET), 0 };
}

/* The region around `address` within the part of a placement from `start` to `end`. */
static struct pt_region region_of(const struct pt_placement *placement, enum pt_level level,
				  uint64_t start, uint64_t end, uint64_t address)
{
	uint64_t room = PT_NO_OFFSET - pt_min(placement->offset, PT_NO_OFFSET);
	uint64_t limit = placement->start + pt_min(room, end - placement->start);
	pt_frame frame = pt_frame_make(level, placement->object->id, PT_NO_OFFSET);

	if (address >= limit) { /* No offset, or none that a frame can hold. */
		start = pt_max(start, limit);
		return (struct pt_region){ start, end - start, frame, 0 };
	}
	frame = pt_frame_at(frame, placement->offset + (start - placement->start));
	return (struct pt_region){ start, limit - start, frame, UINT64_MAX };
}

static struct pt_region resolve_kernel(struct pt_resolver *resolver, uint64_t address)
{
	struct pt_placement placement;
	int rc = pt_objects_find_kernel(resolver->objects, address, resolver->sample->time_ns,
					&placement);

	resolver->waiting |= rc == -EAGAIN;
	if (rc < 0)
		return unknown(PT_LEVEL_KERNEL, address);
	return region_of(&placement, PT_LEVEL_KERNEL, placement.start, placement.end, address);
}

static void load(struct pt_resolver *resolver, struct pt_mapping *mapping)
{
	const struct pt_sample *sample = resolver->sample;
	const struct pt_witness witness = { .pid = sample->pid,
					    .tid = sample->tid,
					    .cgroup = sample->cgroup,
					    .mapped_ns = mapping->mapped_ns,
					    .time_ns = sample->time_ns };

	mapping->announced = resolver->call;
	if (pt_objects_load(resolver->objects, &mapping->placement, &witness) == -EAGAIN)
		resolver->waiting = true;
}

static struct pt_region resolve_user(struct pt_resolver *resolver, uint64_t address)
{
	const struct pt_piece *piece = pt_space_find(resolver->space, address);
	if (!piece || piece->mapping->mapped_ns > resolver->sample->time_ns)
		return unknown(PT_LEVEL_USER, address);

	/* Once a sample, as a second load could replace an object that its frames already name. */
	struct pt_mapping *mapping = piece->mapping;
	if (!mapping->placement.settled && mapping->announced != resolver->call)
		load(resolver, mapping);

	struct pt_region region =
		region_of(&mapping->placement, PT_LEVEL_USER, piece->start, piece->end, address);
	if (mapping->placement.settled && !resolver->waiting)
		*pt_region_slot(resolver, address) =
			(struct pt_cached_region){ resolver->space->serial, mapping->mapped_ns,
						   region };
	return region;
}

struct pt_region pt_resolve_slowly(struct pt_resolver *resolver, enum pt_level level,
				   uint64_t address)
{
	if (level == PT_LEVEL_KERNEL)
		return resolve_kernel(resolver, address);
	if (level == PT_LEVEL_USER && resolver->space)
		return resolve_user(resolver, address);
	return unknown(level, address);
}
