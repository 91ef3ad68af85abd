#include <getopt.h>
#include <stdio.h>
#include <strings.h>

#include "base/log.h"
#include "base/parse.h"
#include "cli/command.h"
#include "cli/page.h"

#define DEFAULT_SOCKET "/run/perftap/perftap.sock"
#define FIRST_LONG 256 /* getopt's value for the first option; below it are letters. */
#define HELP_INDENT 26
#define HELP_WIDTH 80

const struct pt_option pt_option_input = {
	"input", 'i', "FILE", "read a perf.data recording, or - for a pipe, instead of the daemon"
};
const struct pt_option pt_option_symbols = {
	"symbols", 0, "PATH", "a file or folder with the recording's binaries; may be repeated"
};
const struct pt_option pt_option_memory = {
	"memory", 0, "SIZE", "without the daemon, shed detail to stay within this much memory"
};
const struct pt_option pt_option_output = { "output", 'o', "FILE",
					    "write to a file instead of standard output" };

static const struct pt_option socket_option = {
	"socket", 's', "PATH", "the daemon's socket; default $PERFTAP_SOCKET, then " DEFAULT_SOCKET
};
static const struct pt_option help_option = { "help", 'h', NULL, "show this help" };

/* Where an option's value goes. */
struct target {
	struct pt_keys *keys;
	const char *name;
	char letter;
};

struct parser {
	PT_VEC(struct option) longs;
	PT_VEC(struct target) targets; /* One for each of the above. */
	struct pt_buf letters;
	struct pt_arena names;
	bool failed;
};

static void parser_clear(struct parser *parser)
{
	pt_vec_clear(&parser->longs);
	pt_vec_clear(&parser->targets);
	pt_buf_clear(&parser->letters);
	pt_arena_clear(&parser->names);
}

static void add_long(struct parser *parser, const char *name, int has_arg, struct target target)
{
	struct option option = { name, has_arg, NULL, FIRST_LONG + (int)parser->longs.count };

	if (!name || pt_vec_push(&parser->longs, option) < 0 ||
	    pt_vec_push(&parser->targets, target) < 0)
		parser->failed = true;
}

static void add_option(struct parser *parser, const struct pt_option *option, struct pt_keys *keys)
{
	add_long(parser, option->name, option->value ? required_argument : no_argument,
		 (struct target){ keys, option->name, option->letter });
	if (option->letter)
		pt_buf_printf(&parser->letters, "%c%s", option->letter, option->value ? ":" : "");
}

static const char *spell(struct parser *parser, const char *prefix, const char *key, char joiner)
{
	char name[64];

	snprintf(name, sizeof(name), "%s%s", prefix, key);
	for (char *at = name; (at = strchr(at, '_')); at++)
		*at = joiner;
	return pt_arena_copy(&parser->names, name, strlen(name));
}

static void add_key(struct parser *parser, const char *prefix, const char *key,
		    struct pt_keys *keys)
{
	int has_arg = pt_streq(key, "inline") ? optional_argument : required_argument;
	struct target target = { keys, key, 0 };

	add_long(parser, spell(parser, prefix, key, '_'), has_arg, target);
	if (strchr(key, '_'))
		add_long(parser, spell(parser, prefix, key, '-'), has_arg, target);
}

static int build_parser(struct parser *parser, const struct pt_command *command,
			struct pt_options *options)
{
	pt_buf_add_text(&parser->letters, "+:");
	add_option(parser, &socket_option, &options->own);
	add_option(parser, &help_option, &options->own);
	for (const struct pt_option *const *option = command->options; *option; option++)
		add_option(parser, *option, &options->own);
	for (const struct pt_query_key *key = pt_query_keys; key->name; key++) {
		if (!(key->routes & command->routes))
			continue;
		add_key(parser, "", key->name, &options->keys);
		if (command->takes_base_keys)
			add_key(parser, "base-", key->name, &options->base);
	}
	if (parser->failed || parser->letters.error)
		return -ENOMEM;
	return pt_vec_push(&parser->longs, (struct option){ 0 });
}

static void describe(struct pt_buf *out, const struct pt_option *option)
{
	size_t start = out->size;

	pt_buf_printf(out, "  %c%c%c --%s %s", option->letter ? '-' : ' ',
		      option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
		      option->name, option->value ? option->value : "");
	if (out->size - start >= HELP_INDENT) {
		pt_buf_add_char(out, '\n');
		start = out->size;
	}
	pt_buf_printf(out, "%*s", (int)(HELP_INDENT - (out->size - start)), "");
	pt_markup_wrap(out, option->help, HELP_INDENT, HELP_WIDTH);
	pt_buf_add_char(out, '\n');
}

static int print_help(const struct pt_command *command, struct pt_error *err)
{
	PT_SCOPED(pt_buf) out = { 0 };

	pt_buf_printf(&out, "%s\n%s.\n\nOptions:\n", command->usage, command->summary);
	for (const struct pt_option *const *option = command->options; *option; option++)
		describe(&out, *option);
	describe(&out, &socket_option);
	describe(&out, &help_option);
	if (command->routes)
		pt_buf_add_text(&out, "\nQuery:\n");
	for (const struct pt_query_key *key = pt_query_keys; key->name; key++) {
		struct pt_option option = { key->name, 0, key->value, key->help };

		if (pt_streq(key->name, "format"))
			option.help = command->formats;
		else if (pt_streq(key->name, "from"))
			option.help = "the start: a local HH:MM, -2h, RFC 3339 or Unix time";
		else if (pt_streq(key->name, "inline"))
			option.value = NULL;
		if ((key->routes & command->routes) && option.help)
			describe(&out, &option);
	}
	pt_buf_printf(&out, "\nExamples:\n%s", command->examples);
	if (out.error)
		return pt_fail_memory(err);
	fputs(pt_buf_text(&out), stdout);
	return 0;
}

static const struct target *find_target(const struct parser *parser, int found)
{
	pt_for_each(target, &parser->targets)
		if (found == target->letter || found == FIRST_LONG + target - parser->targets.items)
			return target;
	return NULL;
}

/* Returns 1 if the options ended with "--", else 0, or -EINVAL. */
static int read_options(const struct parser *parser, int argc, char **argv, struct pt_error *err)
{
	opterr = 0;
	optind = 0;
	for (;;) {
		int at = optind ? optind : 1;
		int found = getopt_long(argc, argv, pt_buf_text(&parser->letters),
					parser->longs.items, NULL);
		if (found < 0)
			return optind > at;
		if (found == ':')
			return pt_fail(err, -EINVAL, "%s needs a value; see perftap %s --help",
				       argv[at], argv[0]);

		const struct target *target = find_target(parser, found);
		if (!target)
			return pt_fail(err, -EINVAL,
				       "%s is not an option of perftap %s; see its --help",
				       argv[at], argv[0]);

		/* --inline reads well alone, and also takes a value as the other keys do. */
		const char *value = optarg;
		bool ignored;
		if (!value && pt_streq(target->name, "inline"))
			value = optind < argc && pt_parse_bool(argv[optind], &ignored) == 0
					? argv[optind++]
					: "1";
		pt_keys_add(target->keys, target->name, value ? value : "");
	}
}

static void warn_of_unused(const struct pt_options *options)
{
	const struct pt_keys *own = &options->own;

	if (options->argv || pt_keys_get(own, "input") || pt_keys_get(own, "base-input") ||
	    pt_keys_get(own, "duration"))
		return;
	if (pt_keys_get(own, "symbols") || pt_keys_get(own, "memory"))
		pt_log(LOG_WARNING,
		       "--symbols and --memory have no effect on the daemon; they go with -i");
}

int pt_options_parse(struct pt_options *options, const struct pt_command *command, int argc,
		     char **argv, struct pt_error *err)
{
	PT_SCOPED(parser) parser = { 0 };

	if (build_parser(&parser, command, options) < 0)
		return pt_fail_memory(err);
	int dashes = read_options(&parser, argc, argv, err);
	if (dashes < 0)
		return dashes;
	if (options->own.error || options->keys.error || options->base.error)
		return pt_fail_memory(err);
	if (pt_keys_get(&options->own, "help"))
		return print_help(command, err);

	if (dashes && command->takes_argv && optind == argc)
		return pt_fail(err, -EINVAL, "a command must follow --");
	if (dashes && command->takes_argv)
		options->argv = argv + optind;
	else if (optind < argc)
		return pt_fail(err, -EINVAL, "unexpected \"%s\"; %s", argv[optind],
			       command->takes_argv
				       ? "put -i before a recording, or -- before a command"
				       : "this command takes only options");

	warn_of_unused(options);

	options->socket = pt_keys_get(&options->own, "socket");
	if (!options->socket)
		options->socket = getenv("PERFTAP_SOCKET");
	if (!options->socket || !*options->socket)
		options->socket = DEFAULT_SOCKET;

	const char *format = pt_keys_get(&options->keys, "format");
	options->table = !format || strcasecmp(format, "table") == 0;
	if (options->table)
		pt_keys_set(&options->keys, "format", NULL);
	return 1;
}

void pt_options_clear(struct pt_options *options)
{
	pt_keys_clear(&options->own);
	pt_keys_clear(&options->keys);
	pt_keys_clear(&options->base);
}
