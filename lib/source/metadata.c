#include "source/metadata.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/parse.h"
#include "config/trigger.h"

#define MAX_EVENTS 16384
#define KERNEL_PATH "[kernel.kallsyms]"

/* The registers that perf copies for unwinding. */
#define PERF_REGS_X86_64 UINT64_C(0xff0fff)
#define PERF_REGS_AARCH64 UINT64_C(0x1ffffffff)

/* Metadata is packed, so it is read as bytes. After an overrun `data` is NULL, for good. */
static struct pt_bytes take(struct pt_bytes *in, uint64_t size)
{
	if (!in->data || size > in->size)
		return *in = (struct pt_bytes){ 0 };
	in->data += size;
	in->size -= size;
	return (struct pt_bytes){ in->data - size, size };
}

static bool take_copy(struct pt_bytes *in, void *ret, size_t size)
{
	struct pt_bytes field = take(in, size);

	if (field.data)
		memcpy(ret, field.data, size);
	return field.data;
}

static uint32_t take_u32(struct pt_bytes *in)
{
	uint32_t value = 0;

	take_copy(in, &value, sizeof(value));
	return value;
}

static uint64_t take_u64(struct pt_bytes *in)
{
	uint64_t value = 0;

	take_copy(in, &value, sizeof(value));
	return value;
}

/* The text in a field, which is empty unless it ends there. */
static const char *text_in(struct pt_bytes field)
{
	return field.data && memchr(field.data, 0, field.size) ? (const char *)field.data : "";
}

static const char *take_text(struct pt_bytes *in)
{
	return text_in(take(in, take_u32(in)));
}

static struct pt_bytes section_of(struct pt_bytes file, struct pt_file_section section)
{
	take(&file, section.offset);
	return take(&file, section.size);
}

static struct pt_bytes take_section(struct pt_bytes *in, struct pt_bytes file)
{
	struct pt_file_section section;

	return take_copy(in, &section, sizeof(section)) ? section_of(file, section) : *in;
}

/* For a recording that holds no names, as when perf was killed. */
static void name_by_attr(struct pt_event *event)
{
	const uint32_t type = event->attr.type;
	const uint64_t config = event->attr.config;
	const bool dummy = type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_DUMMY;
	const char *name = dummy ? "dummy" : pt_trigger_name(type, config);

	if (name)
		snprintf(event->name, sizeof(event->name), "%s", name);
	else if (type == PERF_TYPE_RAW)
		snprintf(event->name, sizeof(event->name), "r%" PRIx64, config);
	else
		snprintf(event->name, sizeof(event->name), "type%u:0x%" PRIx64, type, config);
}

static int add_event(struct pt_metadata *metadata, struct pt_bytes stored, struct pt_bytes ids,
		     struct pt_error *err)
{
	struct perf_event_attr attr = { 0 };

	if (stored.size < PERF_ATTR_SIZE_VER0 || !ids.data)
		return pt_fail(err, -EBADMSG, "its list of events is damaged or cut short");
	if (metadata->events.count == MAX_EVENTS)
		return pt_fail(err, -E2BIG, "it has more than %d events", MAX_EVENTS);
	if (pt_vec_reserve(&metadata->events, 1) < 0)
		return pt_fail_memory(err);

	struct pt_event *event = &metadata->events.items[metadata->events.count];
	memcpy(&attr, stored.data, pt_min(stored.size, sizeof(attr)));
	pt_event_init(event, "", &attr);
	name_by_attr(event);

	int r = pt_ids_add_recorded(&metadata->ids, &event->layout, ids.data, ids.size / 8);
	if (r == -ENOMEM)
		return pt_fail_memory(err);
	if (r < 0)
		return pt_fail(err, r,
			       "its records do not say which event wrote them; "
			       "record with --sample-identifier");
	metadata->events.count++;

	/* A file that was cut short has lost its features, but its stacks can still be unwound. */
	if (metadata->arch == PT_ARCH_OTHER && attr.sample_regs_user == PERF_REGS_X86_64)
		metadata->arch = PT_ARCH_X86_64;
	if (metadata->arch == PT_ARCH_OTHER && attr.sample_regs_user == PERF_REGS_AARCH64)
		metadata->arch = PT_ARCH_AARCH64;
	return 0;
}

static void rename_event(struct pt_metadata *metadata, size_t index, const char *name)
{
	if (index < metadata->events.count && *name)
		snprintf(metadata->events.items[index].name, sizeof(metadata->events.items->name),
			 "%s", name);
}

static size_t event_of_id(const struct pt_metadata *metadata, uint64_t id, size_t otherwise)
{
	const struct pt_id *found = pt_table_get(&metadata->ids.table, &id);

	return found ? found->event : otherwise;
}

static void read_event_names(struct pt_metadata *metadata, struct pt_bytes in)
{
	uint32_t count = take_u32(&in), attr_size = take_u32(&in);

	for (uint32_t i = 0; i < count && take(&in, attr_size).data; i++) {
		uint64_t n_ids = take_u32(&in);
		const char *name = take_text(&in);
		struct pt_bytes ids = take(&in, n_ids * sizeof(uint64_t));

		rename_event(metadata, event_of_id(metadata, take_u64(&ids), i), name);
	}
}

static void read_event_update(struct pt_metadata *metadata, struct pt_bytes in)
{
	uint64_t kind = take_u64(&in), id = take_u64(&in);
	size_t only = metadata->events.count == 1 ? 0 : SIZE_MAX;

	if (kind == PT_EVENT_UPDATE_NAME)
		rename_event(metadata, event_of_id(metadata, id, only), text_in(in));
}

struct caps {
	uint64_t branch_depth;
	bool emulated;
};

static void take_caps(struct pt_bytes *in, struct caps *caps)
{
	for (uint32_t left = take_u32(in); left && in->data; left--) {
		const char *name = take_text(in);
		const char *value = take_text(in);
		uint64_t number = 0;

		pt_parse_u64(value, &number);
		if (pt_streq(name, PT_CAP_BRANCH_DEPTH))
			caps->branch_depth = pt_max(caps->branch_depth, number);
		else if (pt_streq(name, PT_CAP_EMULATED))
			caps->emulated = number;
	}
}

static void read_caps(struct pt_metadata *metadata, uint64_t feature, struct pt_bytes in)
{
	struct caps caps = { 0 };

	if (feature == PT_FEATURE_CPU_CAPS) {
		take_caps(&in, &caps);
	} else {
		for (uint32_t left = take_u32(&in); left && in.data; left--) {
			take_caps(&in, &caps);
			take_text(&in); /* The PMU's name. */
		}
	}
	pt_for_each(event, &metadata->events) {
		if (!(event->layout.sample_type & PERF_SAMPLE_BRANCH_STACK))
			continue;
		if (caps.branch_depth && caps.branch_depth <= UINT16_MAX)
			event->branch_caps.depth = caps.branch_depth;
		event->emulated |= caps.emulated;
	}
}

static void read_clock(struct pt_metadata *metadata, struct pt_bytes in)
{
	struct pt_file_clock clock;

	if (take_copy(&in, &clock, sizeof(clock)) && clock.version == PT_CLOCK_VERSION) {
		metadata->has_clock = true;
		metadata->wall_offset_ns = (int64_t)(clock.wall_ns - clock.clock_ns);
	}
}

static void read_arch(struct pt_metadata *metadata, const char *name)
{
	if (pt_streq(name, "x86_64"))
		metadata->arch = PT_ARCH_X86_64;
	else if (pt_streq(name, "aarch64") || pt_streq(name, "arm64"))
		metadata->arch = PT_ARCH_AARCH64;
	else
		metadata->arch = PT_ARCH_OTHER;
}

/* Old recordings do not say, and pad the IDs of 8 and 16 bytes with zeroes. */
static uint8_t build_id_size(uint16_t misc, const struct pt_file_build_id *entry)
{
	static const uint8_t zeroes[PT_BUILD_ID_MAX], sizes[] = { 0, 8, 16 };

	if (misc & PT_MISC_BUILD_ID_SIZE)
		return entry->size <= PT_BUILD_ID_MAX ? entry->size : 0;
	for (size_t i = 0; i < PT_COUNT(sizes); i++) {
		if (memcmp(entry->bytes + sizes[i], zeroes, PT_BUILD_ID_MAX - sizes[i]) == 0)
			return sizes[i];
	}
	return PT_BUILD_ID_MAX;
}

/* Where a path's build ID is kept, or NULL without memory. */
static struct pt_build_id *build_id_slot(struct pt_metadata *metadata, const char *path)
{
	uint32_t id;

	if (pt_vec_reserve(&metadata->build_ids, 1) < 0 ||
	    pt_pool_add_text(&metadata->paths, path, &id) < 0)
		return NULL;
	if (id > metadata->build_ids.count)
		metadata->build_ids.items[metadata->build_ids.count++] = (struct pt_build_id){ 0 };
	return &metadata->build_ids.items[id - 1];
}

#define AMBIGUOUS UINT8_MAX /* As a size: several builds had that path. */

static int read_build_id(struct pt_metadata *metadata, uint16_t misc, struct pt_bytes in)
{
	const uint16_t level = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct pt_file_build_id entry;

	if (!take_copy(&in, &entry, sizeof(entry)) || level == PERF_RECORD_MISC_GUEST_KERNEL ||
	    level == PERF_RECORD_MISC_GUEST_USER)
		return 0;

	struct pt_build_id id = { .size = build_id_size(misc, &entry) };
	struct pt_build_id *slot = build_id_slot(metadata, text_in(in));
	if (!slot)
		return -ENOMEM;
	memcpy(id.bytes, entry.bytes, id.size);
	if (!slot->size)
		*slot = id;
	else if (id.size && memcmp(slot, &id, sizeof(id)) != 0)
		slot->size = AMBIGUOUS;
	return 0;
}

static int read_build_ids(struct pt_metadata *metadata, struct pt_bytes in)
{
	struct perf_event_header header;
	int r = 0;

	while (r == 0 && take_copy(&in, &header, sizeof(header)))
		r = read_build_id(metadata, header.misc, take(&in, header.size - sizeof(header)));
	return r;
}

int pt_metadata_fill_build_id(struct pt_metadata *metadata, struct pt_mmap *map)
{
	if (map->build_id.size || !metadata->build_ids.count)
		return 0;

	/* The kernel's mapping has the name of a symbol after its path. */
	const char *path = pt_skip_prefix(map->path, KERNEL_PATH) ? KERNEL_PATH : map->path;
	const struct pt_build_id *slot = build_id_slot(metadata, path);
	if (slot && slot->size != AMBIGUOUS)
		map->build_id = *slot;
	return slot ? 0 : -ENOMEM;
}

/* The samples can be read without any of these, so a damaged one gives what it can. */
static int read_feature(struct pt_metadata *metadata, uint64_t feature, struct pt_bytes in,
			struct pt_error *err)
{
	switch (feature) {
	case PT_FEATURE_BUILD_ID:
		return read_build_ids(metadata, in) < 0 ? pt_fail_memory(err) : 0;
	case PT_FEATURE_HOST:
		snprintf(metadata->host, sizeof(metadata->host), "%s", take_text(&in));
		break;
	case PT_FEATURE_RELEASE:
		snprintf(metadata->release, sizeof(metadata->release), "%s", take_text(&in));
		break;
	case PT_FEATURE_ARCH:
		read_arch(metadata, take_text(&in));
		break;
	case PT_FEATURE_EVENT_NAMES:
		read_event_names(metadata, in);
		break;
	case PT_FEATURE_CPU_CAPS:
	case PT_FEATURE_PMU_CAPS:
		read_caps(metadata, feature, in);
		break;
	case PT_FEATURE_CLOCK:
		read_clock(metadata, in);
		break;
	default:
		break;
	}
	return 0;
}

static int read_attr_record(struct pt_metadata *metadata, struct pt_bytes in, struct pt_error *err)
{
	struct pt_bytes peek = in;

	take(&peek, offsetof(struct perf_event_attr, size));
	struct pt_bytes attr = take(&in, take_u32(&peek) ?: PERF_ATTR_SIZE_VER0);
	return add_event(metadata, attr, in, err);
}

int pt_metadata_read_record(struct pt_metadata *metadata, const struct perf_event_header *record,
			    struct pt_error *err)
{
	struct pt_bytes in = { (const uint8_t *)(record + 1), record->size - sizeof(*record) };
	uint64_t feature;

	switch (record->type) {
	case PT_RECORD_ATTR:
		return read_attr_record(metadata, in, err);
	case PT_RECORD_BUILD_ID:
		return read_build_id(metadata, record->misc, in) < 0 ? pt_fail_memory(err) : 0;
	case PT_RECORD_EVENT_UPDATE:
		read_event_update(metadata, in);
		return 0;
	case PT_RECORD_FEATURE:
		feature = take_u64(&in);
		return read_feature(metadata, feature, in, err);
	default:
		return 0;
	}
}

int pt_metadata_format(struct pt_bytes start, struct pt_error *err)
{
	static const struct {
		const char *magic, *problem;
	} strangers[] = {
		{ "2ELIFREP", "it was recorded on a big-endian machine, which is not supported" },
		{ "PERFFILE", "it is in the format of perf before 3.4, which is not supported" },
		{ "\x1f\x8b",
		  "it is not a perf.data recording but gzip data; pipe it through zcat" },
		{ "\xfd\x37zXZ",
		  "it is not a perf.data recording but xz data; pipe it through xzcat" },
		{ "\x28\xb5\x2f\xfd",
		  "it is not a perf.data recording but zstd data; pipe it through zstdcat" },
	};

	if (!start.size)
		return pt_fail(err, -EBADMSG, "it is empty, not a perf.data recording");
	for (size_t i = 0; i < PT_COUNT(strangers); i++) {
		size_t length = strlen(strangers[i].magic);

		if (start.size >= length && memcmp(start.data, strangers[i].magic, length) == 0)
			return pt_fail(err, -EBADMSG, "%s", strangers[i].problem);
	}
	if (take_u64(&start) != PT_FILE_MAGIC)
		return pt_fail(err, -EBADMSG,
			       "it is not a perf.data recording, such as perf record writes");

	uint64_t size = take_u64(&start);
	if (size == sizeof(struct pt_pipe_header))
		return PT_FORMAT_PIPE;
	if (size >= sizeof(struct pt_file_header))
		return PT_FORMAT_FILE;
	return pt_fail(err, -EBADMSG, "its header is damaged or cut short");
}

static int read_attrs(struct pt_metadata *metadata, struct pt_bytes file,
		      const struct pt_file_header *header, struct pt_error *err)
{
	struct pt_bytes in = section_of(file, header->attrs);
	uint64_t ids_left = file.size; /* Lists that overlap would take quadratic time. */
	int r;

	do {
		struct pt_bytes attr =
			take(&in, header->attr_size - sizeof(struct pt_file_section));
		struct pt_bytes ids = take_section(&in, file);

		if (ids.size > ids_left)
			ids = (struct pt_bytes){ 0 };
		ids_left -= ids.size;
		r = add_event(metadata, attr, ids, err);
	} while (r == 0 && in.size);
	return r;
}

int pt_metadata_read_file(struct pt_metadata *metadata, struct pt_bytes file,
			  struct pt_file_contents *ret, struct pt_error *err)
{
	struct pt_file_header header;
	struct pt_bytes in = file;

	if (!take_copy(&in, &header, sizeof(header)))
		return pt_fail(err, -EBADMSG, "its header is damaged or cut short");
	if (header.features[0] >> PT_FEATURE_DIRECTORY & 1)
		return pt_fail(
			err, -EBADMSG,
			"it is part of a recording in several files, which is not supported; "
			"record without --threads");

	int r = read_attrs(metadata, file, &header, err);
	if (r < 0)
		return r;

	/* The data's size is written last, so it is 0 if the recorder was killed. */
	in = file;
	take(&in, pt_min(header.data.offset, file.size));
	ret->truncated = header.data.size == 0 || header.data.size > in.size;
	ret->data = take(&in, ret->truncated ? in.size : header.data.size);

	for (unsigned feature = 0; r == 0 && feature < PT_FEATURES; feature++) {
		if (!(header.features[0] >> feature & 1))
			continue;

		struct pt_bytes body = take_section(&in, file);
		if (body.data)
			r = read_feature(metadata, feature, body, err);
		else
			ret->truncated = true;
	}
	return r;
}

void pt_metadata_clear(struct pt_metadata *metadata)
{
	pt_vec_clear(&metadata->events);
	pt_ids_clear(&metadata->ids);
	pt_pool_clear(&metadata->paths);
	pt_vec_clear(&metadata->build_ids);
	memset(metadata, 0, sizeof(*metadata));
}
