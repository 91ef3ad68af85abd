#include "cli/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"

static bool is_same_file(const char *a, const char *b)
{
	struct stat one, other;

	return stat(a, &one) == 0 && stat(b, &other) == 0 && S_ISREG(one.st_mode) &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static int open_file(struct pt_output *output, const char *path, const struct pt_options *options,
		     struct pt_error *err)
{
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;

	pt_for_each(key, &options->own.list)
		if ((strstr(key->name, "input") || pt_streq(key->name, "symbols")) &&
		    is_same_file(key->value, path))
			return pt_fail(err, -EINVAL, "-o would overwrite %s, which is being read",
				       key->value);

	int fd = open(path, flags | O_EXCL, 0666);
	output->created = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(path, flags, 0666);
	if (fd < 0)
		return pt_fail(err, -EIO, "cannot write %s: %m", path);
	output->fd = fd;
	output->path = path;
	return 0;
}

int pt_output_open(struct pt_output *output, const struct pt_options *options, struct pt_error *err)
{
	const char *path = pt_keys_get(&options->own, "output");

	output->fd = STDOUT_FILENO;
	int r = path && !pt_streq(path, "-") ? open_file(output, path, options, err) : 0;
	pt_page_fit(&output->page, output->fd);
	return r;
}

static int write_bytes(struct pt_output *output, const struct pt_buf *data, struct pt_error *err)
{
	int r = 0;

	if (data->error)
		return pt_fail_memory(err);
	/* EINVAL is what a pipe or a device says. */
	if (output->path && !output->written && ftruncate(output->fd, 0) < 0 && errno != EINVAL)
		r = pt_errno();
	if (r >= 0)
		r = pt_write_all(output->fd, data->data, data->size);
	if (r < 0)
		return pt_fail(err, -EIO, "cannot write %s: %s",
			       output->path ? output->path : "to standard output", strerror(-r));
	output->written = true;
	return 0;
}

int pt_output_write(struct pt_output *output, const struct pt_buf *data, struct pt_error *err)
{
	PT_SCOPED(pt_buf) printable = { 0 };

	if (!output->page.width || data->error)
		return write_bytes(output, data, err);

	PT_AUTO_FREE char *copy = strdup(pt_buf_text(data));
	if (!copy)
		return pt_fail_memory(err);
	for (char *rest = copy; rest;) {
		pt_text_add_printable(&printable, strsep(&rest, "\n"));
		if (rest)
			pt_buf_add_char(&printable, '\n');
	}
	return write_bytes(output, &printable, err);
}

int pt_output_write_page(struct pt_output *output, struct pt_error *err)
{
	PT_SCOPED(pt_buf) encoded = { 0 };

	pt_page_encode(&output->page, &encoded);
	pt_buf_truncate(&output->page.text, 0);
	return write_bytes(output, &encoded, err);
}

void pt_output_clear(struct pt_output *output)
{
	if (output->path && output->created && !output->written)
		unlink(output->path);
	if (output->path)
		pt_close(&output->fd);
	pt_buf_clear(&output->page.text);
}
