/* The file service: the part of the opener that opens other users' binaries, their debug files and
 * JIT maps, and the kernel's symbols. It hands out nothing else.
 *
 * Whoever so much as closes a file of a hung file system hangs too. So a file comes in a parcel: a
 * socket with the descriptor waiting in it, which the daemon passes unopened to the indexer. */
#pragma once

#include <limits.h>

#include "opener/outline.h"

enum pt_file_kind {
	PT_FILE_BINARY,
	PT_FILE_DEBUG,	 /* The separate debug file of a binary. */
	PT_FILE_JIT_MAP, /* A copy in memory of a piece of one. */
	PT_FILE_KALLSYMS,
	PT_FILE_MODULES,
};

#define PT_JIT_PIECE_BYTES (1024 * PT_KIB)
#define PT_NO_UID UINT32_MAX

/* What a mapping's record says of its file. The build ID decides if there is one. */
struct pt_file_claim {
	struct pt_build_id build_id;
	uint32_t major, minor;
	uint64_t inode, generation; /* 0 if not given. */
	uint64_t mapped_wall_ns;    /* A file written since is not what ran. 0 if unknown. */
};

struct pt_file_request {
	uint32_t kind;
	uint32_t pid, tid;
	uint64_t cgroup;
	uint64_t start, end; /* Of the mapping. */
	struct pt_file_claim claim;
	/* Who besides root may own the file: the binary's owner, or a JIT's user. For a JIT map,
	 * these two repeat the last answer, as the process may be gone; at first PT_NO_UID and 0.
	 */
	uint32_t owner, inner_pid;
	uint64_t offset;	 /* Where the piece of a JIT map starts. */
	char link[NAME_MAX + 1]; /* What .gnu_debuglink names; or empty. */
	char path[PATH_MAX];	 /* Of the binary, as its process sees it. */
};

struct pt_file_facts {
	int32_t error;
	uint32_t owner;	    /* For a JIT map, the process's user. */
	uint32_t inner_pid; /* For a JIT map, the process's ID in its own namespace. */
	uint64_t device, inode, size;
	uint64_t written_wall_ns, changed_wall_ns;
	struct pt_outline outline;
};

struct pt_file {
	int parcel;
	struct pt_file_facts facts;
};

#define PT_NO_FILE ((struct pt_file){ .parcel = -1 })

/* Answers the requests on a SOCK_SEQPACKET socket, each in a thread of its own, until the peer is
 * gone. Returns 0 or -errno. */
int pt_files_serve(int socket);

/* Asks the service, from any thread, and waits for a few seconds at most. With a `socket` of -1 it
 * does the work itself. Returns 0, -ETIMEDOUT, -ECANCELED once `cancel_fd` (or -1) is readable,
 * -ESTALE if only another file was found, or another -errno. */
int pt_files_open(int socket, const struct pt_file_request *request, int cancel_fd,
		  struct pt_file *ret);

/* Takes over `fd`, which must be a regular ELF file that fits `claim` (or NULL), as a parcel. */
int pt_file_adopt(int fd, const struct pt_file_claim *claim, struct pt_file *ret);

/* Opens `path` only if it is a regular file, and never waits for a device or a pipe. `root` is a
 * folder that the path cannot leave, or AT_FDCWD. Returns a descriptor or -errno. */
int pt_file_open_regular(int root, const char *path);

/* Both return a descriptor or -errno; the argument stays the caller's. */
int pt_parcel_wrap(int fd);
int pt_parcel_unwrap(int parcel);

static inline void pt_file_clear(struct pt_file *file)
{
	pt_close(&file->parcel);
}

/* Waits until `fd` is readable. Returns 0, -ETIMEDOUT or -ECANCELED. */
int pt_wait_readable(int fd, int cancel_fd, uint64_t deadline_ns);
