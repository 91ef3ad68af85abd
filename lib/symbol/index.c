#include "symbol/index.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static size_t count_words(const struct pt_index *index, enum pt_index_part part)
{
	return index->parts[part].size / sizeof(uint32_t);
}

static const uint32_t *words(const struct pt_index *index, enum pt_index_part part)
{
	return (const void *)index->parts[part].data;
}

int pt_index_parse(const void *data, size_t size, struct pt_index *ret)
{
	const struct pt_index_header *header = data;
	struct pt_index index = { 0 };
	size_t at = sizeof(*header);

	if (size < at || size % 8)
		return -EBADMSG;
	for (int part = 0; part < PT_INDEX_PARTS; part++) {
		if (header->sizes[part] > size - at)
			return -EBADMSG;
		index.parts[part] =
			(struct pt_bytes){ (const uint8_t *)data + at, header->sizes[part] };
		at += pt_round_up(header->sizes[part], 8);
	}

	size_t functions = count_words(&index, PT_INDEX_STARTS);
	if (count_words(&index, PT_INDEX_SIZES) != functions ||
	    count_words(&index, PT_INDEX_BLOCKS) * PT_INDEX_NAMES_A_BLOCK < functions)
		return -EBADMSG;
	*ret = index;
	return 0;
}

int pt_index_map(int fd, size_t max_bytes, struct pt_index *ret)
{
	const int frozen = F_SEAL_SHRINK | F_SEAL_WRITE;
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat st;

	if (seals < 0 || (seals & frozen) != frozen || fstat(fd, &st) < 0 ||
	    (uint64_t)st.st_size > max_bytes)
		return -EBADMSG;

	void *data = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return pt_errno();
	if (pt_index_parse(data, st.st_size, ret) < 0) {
		munmap(data, st.st_size);
		return -EBADMSG;
	}
	ret->mapping = (struct pt_bytes){ data, st.st_size };
	return 0;
}

void pt_index_clear(struct pt_index *index)
{
	if (index->mapping.size)
		munmap((void *)index->mapping.data, index->mapping.size);
	*index = (struct pt_index){ 0 };
}

size_t pt_index_bytes(const struct pt_index *index)
{
	return pt_round_up(index->mapping.size, sysconf(_SC_PAGESIZE));
}

size_t pt_index_count(const struct pt_index *index)
{
	return count_words(index, PT_INDEX_STARTS);
}

struct pt_function pt_index_function(const struct pt_index *index, size_t number)
{
	return (struct pt_function){ number, words(index, PT_INDEX_STARTS)[number],
				     words(index, PT_INDEX_SIZES)[number] };
}

bool pt_index_find(const struct pt_index *index, uint64_t position, struct pt_function *ret)
{
	const uint32_t *starts = words(index, PT_INDEX_STARTS);
	size_t left = count_words(index, PT_INDEX_STARTS), at = 0;

	if (!left)
		return false;
	/* In this shape it compiles to no branch that depends on the data. */
	for (; left > 1; left -= left / 2)
		at += starts[at + left / 2] <= position ? left / 2 : 0;
	*ret = pt_index_function(index, at);
	return position - ret->start < ret->size;
}

bool pt_index_name(const struct pt_index *index, const struct pt_function *function,
		   struct pt_buf *out)
{
	const struct pt_bytes *names = &index->parts[PT_INDEX_NAMES];
	size_t at = words(index, PT_INDEX_BLOCKS)[function->number / PT_INDEX_NAMES_A_BLOCK];
	char name[PT_INDEX_MAX_NAME];
	size_t length = 0;

	for (size_t i = 0; i <= function->number % PT_INDEX_NAMES_A_BLOCK; i++) {
		if (at + 1 >= names->size || names->data[at] > length)
			return false;

		size_t repeated = names->data[at++];
		const char *rest = (const char *)names->data + at;
		size_t more = strnlen(rest, pt_min(names->size - at, sizeof(name) - repeated));

		memcpy(name + repeated, rest, more);
		length = repeated + more;
		at += more + 1;
	}
	if (length)
		pt_buf_add(out, name, length);
	return length;
}
