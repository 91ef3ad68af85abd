/* The pieces form a treap by address. Spaces share nodes, and copy those they are to change. */
#include "proc/space.h"

#include <xxhash.h>

#include "base/table.h"

#define MAX_COMPARED_PIECES 64 /* A mapping that joins more simply replaces them. */

struct pt_space_node {
	struct pt_piece piece;
	struct pt_space_node *left, *right;
	uint32_t refs, priority;
};

static void mapping_unref(struct pt_spaces *spaces, struct pt_mapping *mapping)
{
	if (--mapping->refs)
		return;
	pt_placement_clear(&mapping->placement);
	spaces->bytes -= sizeof(*mapping);
	free(mapping);
}

static struct pt_space_node *node_new(struct pt_spaces *spaces, struct pt_piece piece)
{
	struct pt_space_node *node = malloc(sizeof(*node));
	if (!node)
		return NULL;

	uint64_t priority = pt_hash_key(&piece.start, sizeof(piece.start));
	*node = (struct pt_space_node){ .piece = piece, .refs = 1, .priority = priority };
	piece.mapping->refs++;
	spaces->bytes += sizeof(*node);
	return node;
}

static struct pt_space_node *node_ref(struct pt_space_node *node)
{
	if (node)
		node->refs++;
	return node;
}

static void node_unref(struct pt_spaces *spaces, struct pt_space_node *node)
{
	if (!node || --node->refs)
		return;
	node_unref(spaces, node->left);
	node_unref(spaces, node->right);
	mapping_unref(spaces, node->piece.mapping);
	spaces->bytes -= sizeof(*node);
	free(node);
}

/* The last piece that starts below `address`. */
static struct pt_piece *piece_below(struct pt_space_node *node, uint64_t address)
{
	struct pt_piece *found = NULL;

	while (node) {
		if (node->piece.start < address) {
			found = &node->piece;
			node = node->right;
		} else {
			node = node->left;
		}
	}
	return found;
}

/* Unshares the nodes on the way to `address`: all that a split there and the merge after it change.
 * Those two then cannot fail halfway. */
static int own_path(struct pt_spaces *spaces, struct pt_space_node **link, uint64_t address)
{
	while (*link) {
		struct pt_space_node *node = *link;

		if (node->refs > 1) {
			struct pt_space_node *copy = node_new(spaces, node->piece);
			if (!copy)
				return -ENOMEM;
			copy->left = node_ref(node->left);
			copy->right = node_ref(node->right);
			node->refs--;
			*link = node = copy;
		}
		link = node->piece.start < address ? &node->right : &node->left;
	}
	return 0;
}

static void split(struct pt_space_node *node, uint64_t address, struct pt_space_node **below,
		  struct pt_space_node **rest)
{
	if (!node) {
		*below = *rest = NULL;
	} else if (node->piece.start < address) {
		*below = node;
		split(node->right, address, &node->right, rest);
	} else {
		*rest = node;
		split(node->left, address, below, &node->left);
	}
}

static struct pt_space_node *merge(struct pt_space_node *low, struct pt_space_node *high)
{
	if (!low || !high)
		return low ? low : high;
	if (low->priority > high->priority) {
		low->right = merge(low->right, high);
		return low;
	}
	high->left = merge(low, high->left);
	return high;
}

static int insert(struct pt_spaces *spaces, struct pt_space *space, struct pt_piece piece)
{
	if (own_path(spaces, &space->root, piece.start) < 0 ||
	    own_path(spaces, &space->root, piece.end) < 0)
		return -ENOMEM;

	struct pt_space_node *node = node_new(spaces, piece), *tail = NULL;
	if (!node)
		return -ENOMEM;

	const struct pt_piece *last = piece_below(space->root, piece.end);
	if (last && last->end > piece.end) {
		tail = node_new(spaces, (struct pt_piece){ piece.end, last->end, last->mapping });
		if (!tail) {
			node_unref(spaces, node);
			return -ENOMEM;
		}
	}

	struct pt_piece *head = piece_below(space->root, piece.start);
	if (head)
		head->end = pt_min(head->end, piece.start);

	struct pt_space_node *below, *hidden, *above;
	split(space->root, piece.start, &below, &above);
	split(above, piece.end, &hidden, &above);
	node_unref(spaces, hidden);
	space->root = merge(merge(below, node), merge(tail, above));
	return 0;
}

struct pt_space *pt_space_new(struct pt_spaces *spaces, const struct pt_space *origin)
{
	struct pt_space *space = malloc(sizeof(*space));
	if (!space)
		return NULL;

	space->serial = space->image = ++spaces->last_serial;
	space->root = origin ? node_ref(origin->root) : NULL;
	spaces->bytes += sizeof(*space);
	return space;
}

void pt_space_free(struct pt_spaces *spaces, struct pt_space *space)
{
	if (!space)
		return;
	node_unref(spaces, space->root);
	spaces->bytes -= sizeof(*space);
	free(space);
}

static uint64_t end_of(const struct pt_mmap *mmap)
{
	return mmap->start + pt_min(mmap->length, UINT64_MAX - mmap->start);
}

static uint64_t hash_path(const char *path)
{
	return XXH3_64bits_withSeed(path, strlen(path), pt_hash_seed);
}

int pt_space_map(struct pt_spaces *spaces, struct pt_space *space, const struct pt_sideband *mmap)
{
	struct pt_piece piece = { .start = mmap->mmap.start, .end = end_of(&mmap->mmap) };
	if (piece.start == piece.end)
		return 0;

	piece.mapping = malloc(sizeof(*piece.mapping));
	if (!piece.mapping)
		return -ENOMEM;
	*piece.mapping = (struct pt_mapping){ .mapped_ns = mmap->time_ns,
					      .image = space->image,
					      .inode = mmap->mmap.inode,
					      .path_hash = hash_path(mmap->mmap.path),
					      .refs = 1 };
	spaces->bytes += sizeof(*piece.mapping);

	int rc = pt_objects_place(spaces->objects, mmap, space->image, &piece.mapping->placement);
	if (rc == 0)
		rc = insert(spaces, space, piece);
	mapping_unref(spaces, piece.mapping);
	return rc;
}

bool pt_space_overlaps(const struct pt_space *space, const struct pt_mmap *mmap)
{
	const struct pt_piece *last = piece_below(space->root, end_of(mmap));
	return last && last->end > mmap->start;
}

/* A record names a file by build ID or by inode, and a scan only by inode. */
static bool same_file(const struct pt_mapping *mapping, const struct pt_mmap *mmap)
{
	const struct pt_placement *placement = &mapping->placement;

	if (placement->object->kind == PT_OBJECT_FILE &&
	    placement->start - placement->offset != mmap->start - mmap->offset)
		return false;
	if (mapping->inode && mmap->inode)
		return mapping->inode == mmap->inode;
	return mapping->path_hash == hash_path(mmap->path);
}

bool pt_space_holds(const struct pt_space *space, const struct pt_mmap *mmap)
{
	/* The kernel joins neighbours, so one line of a scan can stand for many records. */
	for (uint64_t address = mmap->start, pieces = 0; address < end_of(mmap); pieces++) {
		const struct pt_piece *piece = pt_space_find(space, address);

		if (!piece || pieces == MAX_COMPARED_PIECES || !same_file(piece->mapping, mmap))
			return false;
		/* What a forked JIT writes has names of its own. */
		if (piece->mapping->placement.object->kind == PT_OBJECT_ANON &&
		    piece->mapping->image != space->image)
			return false;
		address = piece->end;
	}
	return true;
}

const struct pt_piece *pt_space_find(const struct pt_space *space, uint64_t address)
{
	const struct pt_piece *piece = piece_below(space->root, address + 1);
	return piece && address < piece->end ? piece : NULL;
}
