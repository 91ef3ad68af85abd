#include <stdio.h>

#include "base/log.h"
#include "cli/command.h"

static const struct pt_command *const commands[] = {
	&pt_command_status, &pt_command_top,  &pt_command_tail,
	&pt_command_report, &pt_command_diff, &pt_command_web,
};

static void print_usage(FILE *out)
{
	fputs("Usage: perftap [-s SOCKET] COMMAND [OPTION]...\n\n"
	      "Show where this machine, a command or a recording spends its time.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < PT_COUNT(commands); i++)
		fprintf(out, "  %-8s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExamples:\n"
	      "  perftap top                               what is hot now\n"
	      "  perftap report --from 03:00 --to 03:10    what was hot last night\n"
	      "  perftap report -- make                    one command, with no daemon or root\n"
	      "  perftap report -i perf.data               a recording\n\n"
	      "perftap COMMAND --help lists a command's options; man perftap has the rest.\n",
	      out);
}

/* The place of the command's name: only the socket may come before it. */
static int find_name(int argc, char **argv)
{
	int at = 1;

	while (at < argc) {
		if (pt_streq(argv[at], "-s") || pt_streq(argv[at], "--socket"))
			at += 2;
		else if (pt_skip_prefix(argv[at], "-s") || pt_skip_prefix(argv[at], "--socket="))
			at++;
		else
			break;
	}
	return at;
}

static int run(int argc, char **argv, struct pt_error *err)
{
	PT_SCOPED(pt_options) options = { 0 };
	PT_SCOPED(pt_buf) names = { 0 };

	int at = find_name(argc, argv);
	if (at >= argc) {
		print_usage(stderr);
		return 2;
	}

	char *name = argv[at];
	if (pt_streq(name, "--help") || pt_streq(name, "-h") || pt_streq(name, "help")) {
		print_usage(stdout);
		return 0;
	}
	if (pt_streq(name, "--version") || pt_streq(name, "-V")) {
		puts(PACKAGE_STRING);
		return 0;
	}

	memmove(argv + 2, argv + 1, (at - 1) * sizeof(*argv));
	argv[1] = name;
	for (size_t i = 0; i < PT_COUNT(commands); i++) {
		if (pt_streq(name, commands[i]->name)) {
			int r = pt_options_parse(&options, commands[i], argc - 1, argv + 1, err);
			return r <= 0 ? r : commands[i]->run(&options, err);
		}
		pt_buf_printf(&names, "%s%s", i ? ", " : "", commands[i]->name);
	}
	return pt_fail(err, -EINVAL, "\"%s\" is not a command; use one of %s", name,
		       pt_buf_text(&names));
}

int main(int argc, char **argv)
{
	struct pt_error err = { "" };

	int r = run(argc, argv, &err);
	if (r >= 0)
		return r;
	pt_log(LOG_ERR, "%s", err.message);
	return r == -EINVAL ? 2 : r == -ECHILD ? 127 : 1;
}
