#include "source/recording.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "source/replay.h"

/* Returns how many bytes came before the end, or -errno. */
static ssize_t read_fully(int fd, void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = read(fd, (char *)data + done, size - done);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return pt_errno();
		done += got > 0 ? got : 0;
	}
	return done;
}

/* The file format keeps names and build IDs at its end, so from a pipe it needs a copy. */
static int open_copy(const char *name, int fd, struct pt_bytes start, struct pt_source **ret,
		     struct pt_error *err)
{
	const char *folder = getenv("TMPDIR") ?: P_tmpdir;
	PT_AUTO_FREE char *path = NULL;
	char chunk[64 * PT_KIB];

	if (asprintf(&path, "%s/perftap-XXXXXX", folder) < 0) {
		path = NULL;
		return pt_fail_memory(err);
	}

	PT_AUTO_FD copy = mkostemp(path, O_CLOEXEC);
	int r = copy < 0 || unlink(path) < 0 ? pt_errno()
					     : pt_write_all(copy, start.data, start.size);
	for (ssize_t size; r == 0 && (size = read_fully(fd, chunk, sizeof(chunk)));) {
		if (size < 0)
			return pt_fail(err, size, "%s", strerror(-size));
		r = pt_write_all(copy, chunk, size);
	}
	if (r < 0)
		return pt_fail(err, r,
			       "it must be copied to %s first: %s; name the file instead, "
			       "or set TMPDIR",
			       folder, strerror(-r));
	return pt_replay_open_file(name, copy, ret, err);
}

static int open_by_kind(const char *name, int fd, struct pt_source **ret, struct pt_error *err)
{
	uint8_t header[sizeof(struct pt_pipe_header)];
	struct stat status;

	if (fstat(fd, &status) < 0)
		return pt_fail(err, pt_errno(), "%m");
	if (S_ISDIR(status.st_mode))
		return pt_fail(err, -EISDIR,
			       "it is a directory, not a perf.data recording in one file; "
			       "if perf made it, record without --threads and --kcore");
	if (S_ISREG(status.st_mode) && status.st_size)
		return pt_replay_open_file(name, fd, ret, err);
	if (isatty(fd))
		return pt_fail(err, -EINVAL,
			       "it is a terminal; pipe a recording in, or name a file");

	ssize_t size = read_fully(fd, header, sizeof(header));
	if (size < 0)
		return pt_fail(err, size, "%s", strerror(-size));

	struct pt_bytes start = { header, size };
	int format = pt_metadata_format(start, err);
	if (format < 0)
		return format;
	return format == PT_FORMAT_PIPE ? pt_replay_open_pipe(name, fd, ret, err)
					: open_copy(name, fd, start, ret, err);
}

int pt_recording_open_fd(const char *name, int fd, struct pt_source **ret, struct pt_error *err)
{
	struct pt_error cause = { "out of memory" }; /* The one failure that may come bare. */
	int r = open_by_kind(name, fd, ret, &cause);

	return r < 0 ? pt_fail(err, r, "cannot read %s: %s", name, cause.message) : 0;
}

int pt_recording_open(const char *path, struct pt_source **ret, struct pt_error *err)
{
	if (pt_streq(path, "-"))
		return pt_recording_open_fd("standard input", STDIN_FILENO, ret, err);

	PT_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return pt_fail(err, pt_errno(), "cannot open %s: %m", path);
	return pt_recording_open_fd(path, fd, ret, err);
}
