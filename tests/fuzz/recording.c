/* perf.data, from a file or a pipe, through the whole pipeline to replies. */
#include <fcntl.h>

#include "source/recording.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pipeline.h"

static int pipe_of(struct pt_bytes bytes)
{
	int fds[2];

	require(pipe2(fds, O_CLOEXEC) == 0);
	bytes = take_bytes(&bytes, fcntl(fds[1], F_GETPIPE_SZ));
	require(pt_write_all(fds[1], bytes.data, bytes.size) == 0);
	close(fds[1]);
	return fds[0];
}

static void read_from(int fd)
{
	PT_SCOPED(pipeline) pipeline = { 0 };
	struct pt_error err = { "" };

	int r = pt_recording_open_fd("input", fd, &pipeline.source, &err)
			?: pipeline_run(&pipeline, &err);
	if (r < 0)
		require(*err.message);
	else
		check_answers(pipeline.history);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pt_bytes input = { data, size };
	PT_AUTO_FD fd = size / 8 % 2 ? pipe_of(input) : file_of(input);

	read_from(fd);
	return 0;
}
