/* A command of perftap and its options. To add one, define it in a file of its own, declare it
 * here and list it in main.c. */
#pragma once

#include "cli/keys.h"

struct pt_option {
	const char *name;
	char letter;	   /* Or 0. */
	const char *value; /* A placeholder, such as "FILE"; NULL if it takes none. */
	const char *help;
};

/* What the command line said. */
struct pt_options {
	struct pt_keys own;  /* By their long names. One that takes no value has "". */
	struct pt_keys keys; /* Of the query. */
	struct pt_keys base; /* Given as --base-KEY. */
	const char *socket;
	char **argv; /* What follows "--", or NULL. */
	bool table;  /* The format is for people, and so is not among the keys. */
};

struct pt_command {
	const char *name;
	const char *summary;
	const char *usage; /* Whole lines, like the examples. */
	const char *examples;
	const struct pt_option *const *options; /* Ends with NULL. All have --socket and --help. */
	unsigned routes;			/* It takes the query keys of these. */
	const char *formats; /* The help for --format, or NULL to leave it out. */
	bool takes_base_keys, takes_argv;
	/* Returns the exit status, or -errno with `err` filled. */
	int (*run)(struct pt_options *options, struct pt_error *err);
};

extern const struct pt_command pt_command_status, pt_command_tail, pt_command_top,
	pt_command_report, pt_command_diff, pt_command_web;

/* Options that several commands share. */
extern const struct pt_option pt_option_input, pt_option_symbols, pt_option_memory,
	pt_option_output;

/* `argv[0]` is the command's name. Returns 1, or 0 once it has printed help, or -errno. */
int pt_options_parse(struct pt_options *options, const struct pt_command *command, int argc,
		     char **argv, struct pt_error *err);
void pt_options_clear(struct pt_options *options);
