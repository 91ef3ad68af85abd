/* inih says nothing of lines, of empty sections or of what it cuts short, so it is fed line by line
 * and each must come back through the handler. */
#include "config/ini.h"

#include <ctype.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>

#define MAX_LINE_BYTES (2 * PATH_MAX)
#define NO_BREAK_SPACE "\xc2\xa0" /* It comes with text copied from a web page. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Only some distributions let these be changed. NOLINTBEGIN(readability-redundant-declaration) */
extern int ini_max_line __attribute__((weak));
extern bool ini_allow_inline_comments __attribute__((weak));
/* NOLINTEND(readability-redundant-declaration) */

struct parser {
	const char *next, *end;
	unsigned line;
	enum {
		NOTHING,
		SECTION_FED,
		SECTION_PROBED,
		KEY_FED
	} awaited;
	pt_ini_visitor *visit;
	void *context;
	int result;
	struct pt_error *err;
};

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

/* The length of a line less its comment and trailing blanks. */
static size_t code_length(const char *line, size_t length)
{
	size_t kept = 0;
	char quote = 0;

	for (size_t i = 0; i < length; i++) {
		char c = line[i];

		if (!quote && (c == ';' || c == '#') && (kept < i || i == 0))
			break;
		if (c == quote)
			quote = 0;
		else if (!quote && is_quote(c) && kept && line[kept - 1] == '=')
			quote = c;
		if (!isspace((unsigned char)c))
			kept = i + 1;
	}
	return kept;
}

/* The next line that says something, without the indentation that inih takes for a continuation. */
static const char *next_line(struct parser *parser, size_t *ret_length)
{
	while (parser->next < parser->end) {
		const char *start = parser->next, *stop = start;

		while (stop < parser->end && *stop != '\n' && *stop != '\r')
			stop++;
		bool crlf = parser->end - stop >= 2 && memcmp(stop, "\r\n", 2) == 0;
		parser->next = stop + (stop < parser->end) + crlf;
		parser->line++;
		/* Files that were joined have one each. */
		if ((size_t)(stop - start) >= strlen(BYTE_ORDER_MARK) &&
		    memcmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
			start += strlen(BYTE_ORDER_MARK);
		while (start < stop && isspace((unsigned char)*start))
			start++;
		*ret_length = code_length(start, stop - start);
		if (*ret_length)
			return start;
	}
	return NULL;
}

static char *feed(char *buffer, int size, void *context)
{
	struct parser *parser = context;
	size_t length = 0;

	if (parser->result < 0)
		return NULL;
	if (parser->awaited == SECTION_FED) {
		parser->awaited = SECTION_PROBED;
		snprintf(buffer, size, "probe=");
		return buffer;
	}

	const char *line = parser->awaited == NOTHING ? next_line(parser, &length) : NULL;
	if (!line)
		return NULL;
	parser->awaited = line[0] == '[' ? SECTION_FED : KEY_FED;
	if (memchr(line, '\0', length))
		parser->result =
			pt_fail(parser->err, -EINVAL, "this is not UTF-8; save it as that");
	else if (memmem(line, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		parser->result = pt_fail(parser->err, -EINVAL,
					 "a blank here is a no-break space; type it again");
	else if (length + 2 > (size_t)size)
		parser->result =
			pt_fail(parser->err, -EINVAL, "the line is over %d bytes", size - 2);
	else if (line[0] == '[' && memchr(line, ']', length) != line + length - 1)
		parser->result = pt_fail(parser->err, -EINVAL,
					 "write a section as [NAME], alone on its line");
	else
		snprintf(buffer, size, "%.*s", (int)length, line);
	return parser->result < 0 ? NULL : buffer;
}

static int visit_key(struct parser *parser, const char *section, const char *key, const char *value)
{
	size_t length = strlen(value);
	char unquoted[MAX_LINE_BYTES];

	if (is_quote(value[0])) {
		if (length < 2 || value[length - 1] != value[0])
			return pt_fail(parser->err, -EINVAL,
				       "the value of %s must end with the quote it starts with",
				       key);
		snprintf(unquoted, sizeof(unquoted), "%.*s", (int)length - 2, value + 1);
		value = unquoted;
	}
	return parser->visit(parser->context, parser->line, section, key, value, parser->err);
}

static int handle(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;

	if (parser->awaited == SECTION_PROBED)
		parser->result = parser->visit(parser->context, parser->line, section, NULL, NULL,
					       parser->err);
	else
		parser->result = visit_key(parser, section, key, value);
	parser->awaited = NOTHING;
	return 1;
}

int pt_ini_parse(const char *text, size_t size, pt_ini_visitor *visit, void *context,
		 unsigned *ret_line, struct pt_error *err)
{
	struct parser parser = {
		.next = text, .end = text + size, .visit = visit, .context = context, .err = err
	};

	if (&ini_allow_inline_comments)
		ini_allow_inline_comments = false; /* It would find them inside quotes too. */
	if (&ini_max_line)
		ini_max_line = MAX_LINE_BYTES;
	if (ini_parse_stream(feed, &parser, handle, &parser) < 0)
		return pt_fail_memory(err);
	*ret_line = parser.line;
	if (parser.result == 0 && parser.awaited != NOTHING)
		return pt_fail(err, -EINVAL,
			       "expected KEY = VALUE, [SECTION] or a comment after ; or #");
	return parser.result;
}
