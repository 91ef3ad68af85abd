#include "softlbr/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "perf/writer.h"
#include "softlbr/status.h"

#define RETRY_NS (250 * PT_NS_PER_MS)
#define FEED_BUFFER_BYTES (2 * PT_MIB)

struct pt_output {
	const char *path;
	bool feed;
	size_t depth;
	int fd;
	struct pt_writer *writer; /* NULL while the daemon is away. */
	uint64_t retry_ns;
};

static int start_writer(struct pt_output *output, struct pt_error *err)
{
	const struct pt_writer_event event = {
		.name = "softlbr",
		.attr = {
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_CPU_CLOCK,
			.sample_period = 1,
			.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				       PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK |
				       (output->feed ? PERF_SAMPLE_CGROUP : 0),
			.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY |
					      PERF_SAMPLE_BRANCH_NO_FLAGS |
					      PERF_SAMPLE_BRANCH_NO_CYCLES |
					      PERF_SAMPLE_BRANCH_TYPE_SAVE,
			.sample_id_all = true,
			.exclude_kernel = true,
			.exclude_hv = true,
			.mmap = true,
			.mmap2 = true,
			.comm = true,
			.comm_exec = true,
			.use_clockid = true,
			.clockid = CLOCK_MONOTONIC,
		},
	};
	const struct pt_writer_options options = {
		.fd = output->fd,
		.pipe = pt_streq(output->path, "-") || lseek(output->fd, 0, SEEK_CUR) < 0,
		.events = &event,
		.n_events = 1,
		.branch_depth = output->depth,
		.emulated = true,
		.wall_offset_ns = pt_clock_ns(CLOCK_REALTIME) - pt_now_ns(),
	};

	return pt_writer_new(&options, &output->writer, err);
}

/* As perf does. It also keeps the target's addresses out of a file that others may read. */
static int keep_earlier(const char *path, struct pt_error *err)
{
	PT_SCOPED(pt_buf) old = {};
	struct stat about;

	if (lstat(path, &about) < 0 || !S_ISREG(about.st_mode) || !about.st_size)
		return 0;
	pt_buf_printf(&old, "%s.old", path);
	if (old.error)
		return pt_fail_memory(err);
	if (rename(path, old.data) < 0)
		return pt_fail(err, pt_errno(), "cannot rename %s to %s: %m; give -o another file",
			       path, old.data);
	return 0;
}

static int open_file(struct pt_output *output, struct pt_error *err)
{
	bool standard = pt_streq(output->path, "-");

	int r = standard ? 0 : keep_earlier(output->path, err);
	if (r < 0)
		return r;
	output->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			      : open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (output->fd < 0)
		return pt_fail(err, pt_errno(), "cannot write %s: %m", output->path);
	if (isatty(output->fd))
		return pt_fail(err, -EINVAL, "a recording is not for a terminal; use -o FILE");
	return start_writer(output, err);
}

static int open_feed(struct pt_output *output, struct pt_error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct timeval patience = { .tv_sec = 1 };
	const int buffer_bytes = FEED_BUFFER_BYTES;

	if (!memccpy(address.sun_path, output->path, '\0', sizeof(address.sun_path)))
		return pt_fail(err, -EINVAL, "the path %s is too long for a socket", output->path);
	pt_close(&output->fd);
	output->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	setsockopt(output->fd, SOL_SOCKET, SO_SNDBUFFORCE, &buffer_bytes, sizeof(buffer_bytes));
	if (output->fd < 0 ||
	    setsockopt(output->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(output->fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return pt_fail(err, pt_errno(), "cannot connect to %s: %m; %s", output->path,
			       errno == EACCES ? "only root may feed the daemon"
					       : "is perftapd running, with this path as `feed` in "
						 "its [daemon] section?");
	return start_writer(output, err);
}

int pt_output_new(const char *path, bool feed, size_t depth, struct pt_output **ret,
		  struct pt_error *err)
{
	PT_AUTO(pt_output) output = malloc(sizeof(*output));
	if (!output)
		return pt_fail_memory(err);
	*output = (struct pt_output){ .path = path, .feed = feed, .depth = depth, .fd = -1 };

	int r = (feed ? open_feed : open_file)(output, err);
	if (r < 0)
		return r;
	*ret = PT_MOVE(output);
	return 0;
}

void pt_output_free(struct pt_output *output)
{
	if (!output)
		return;
	pt_writer_free(output->writer);
	pt_close(&output->fd);
	free(output);
}

bool pt_output_is_ready(struct pt_output *output)
{
	if (!output->writer && pt_now_ns() >= output->retry_ns) {
		if (open_feed(output, NULL) == 0)
			pt_log(LOG_NOTICE, "feeding %s again", output->path);
		output->retry_ns = pt_now_ns() + RETRY_NS;
	}
	return output->writer;
}

void pt_output_thread(struct pt_output *output, uint32_t pid, uint32_t tid, bool new_process,
		      uint64_t time_ns)
{
	PT_SCOPED(pt_buf) name = {};

	if (output->feed)
		return;
	if (pt_thread_file_read(tid, "comm", &name) == 0 && name.size)
		pt_buf_truncate(&name, name.size - 1);
	pt_writer_sideband(output->writer,
			   &(struct pt_sideband){
				   .type = PERF_RECORD_COMM,
				   .misc = new_process ? PERF_RECORD_MISC_COMM_EXEC : 0,
				   .pid = pid,
				   .tid = tid,
				   .time_ns = time_ns,
				   .comm.name = pt_buf_text(&name),
			   });
}

void pt_output_code(struct pt_output *output, uint32_t pid, const struct pt_maps *maps,
		    const struct pt_mmap *map, uint64_t time_ns)
{
	struct pt_sideband sideband = { .type = PERF_RECORD_MMAP2,
					.misc = PERF_RECORD_MISC_USER,
					.pid = pid,
					.tid = pid,
					.time_ns = time_ns,
					.mmap = *map };

	if (output->feed)
		return;
	pt_maps_build_id(maps, map, &sideband.mmap.build_id);
	pt_writer_sideband(output->writer, &sideband);
}

static int fail_to_write(const struct pt_output *output, int code, struct pt_error *err)
{
	return pt_fail(err, code, "cannot write %s: %s", output->path, strerror(-code));
}

int pt_output_run(struct pt_output *output, const struct pt_tick *tick, uint64_t cpu_ns,
		  const struct pt_run *run, struct pt_error *err)
{
	const struct pt_sample sample = {
		.misc = PERF_RECORD_MISC_USER,
		.pid = tick->pid,
		.tid = tick->tid,
		.time_ns = tick->time_ns,
		.cgroup = tick->cgroup,
		.period = cpu_ns,
		.ip = run->start, /* Where time goes. Ends cluster at system calls. */
		.branches = { .entries = run->branches, .count = run->count },
	};

	pt_writer_sample(output->writer, 0, &sample);

	int r = pt_writer_end_round(output->writer);
	if (r == 0)
		return 1;
	if (!output->feed)
		return fail_to_write(output, r, err);

	pt_log(LOG_WARNING, "the daemon %s; no thread is stopped until it is back",
	       r == -EAGAIN ? "is not reading its feed" : "has closed its feed");
	pt_writer_free(PT_MOVE(output->writer));
	pt_close(&output->fd);
	output->retry_ns = pt_now_ns() + RETRY_NS;
	return 0;
}

int pt_output_finish(struct pt_output *output, struct pt_error *err)
{
	int r = output->feed ? 0 : pt_writer_finish(output->writer);
	return r < 0 ? fail_to_write(output, r, err) : 0;
}
