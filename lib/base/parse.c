#include "base/parse.h"

#include <ctype.h>
#include <strings.h>

struct unit {
	const char *name;
	uint64_t scale;
};

int pt_parse_u64(const char *text, uint64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)text[0])) /* strtoull would take a sign. */
		return -EINVAL;
	errno = 0;
	uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (errno || *end)
		return -EINVAL;
	*ret = value;
	return 0;
}

/* Takes a number, its unit and the blanks after either off `*text`. */
static int take_quantity(const char **text, const struct unit *units, uint64_t *ret)
{
	const char *at = *text;
	unsigned __int128 digits = 0, divisor = 1;
	bool fraction = false;

	if (!isdigit((unsigned char)*at))
		return -EINVAL;
	for (; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
		if (*at == '.') {
			fraction = true;
			continue;
		}
		digits = digits * 10 + (*at - '0');
		divisor *= fraction ? 10 : 1;
		if (digits > UINT64_MAX || divisor > UINT64_MAX)
			return -EINVAL;
	}
	at += strspn(at, " \t");

	size_t length = 0;
	while (isalpha((unsigned char)at[length]))
		length++;
	for (; units->name; units++) {
		if (strlen(units->name) != length || strncasecmp(at, units->name, length) != 0)
			continue;
		if (digits * units->scale / divisor > INT64_MAX)
			return -EINVAL;
		*ret = digits * units->scale / divisor;
		*text = at + length + strspn(at + length, " \t");
		return 0;
	}
	return -EINVAL;
}

int pt_parse_size(const char *text, uint64_t *ret_bytes)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "b", 1 },	       { "k", 1 << 10 },   { "kb", 1 << 10 },
		{ "kib", 1 << 10 }, { "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },
		{ "g", 1 << 30 },   { "gb", 1 << 30 }, { "gib", 1 << 30 }, { NULL, 0 },
	};
	uint64_t bytes;

	if (take_quantity(&text, units, &bytes) < 0 || *text)
		return -EINVAL;
	*ret_bytes = bytes;
	return 0;
}

int pt_parse_duration(const char *text, uint64_t *ret_ms)
{
	static const struct unit units[] = {
		{ "", 1000 },	  { "ms", 1 },	     { "s", 1000 },
		{ "sec", 1000 },  { "m", 60000 },    { "min", 60000 },
		{ "h", 3600000 }, { "d", 86400000 }, { NULL, 0 },
	};
	const char *start = text;
	uint64_t total = 0;

	do {
		bool first = text == start;
		uint64_t part;

		if (take_quantity(&text, units, &part) < 0 || part > INT64_MAX - total)
			return -EINVAL;
		/* In "1h30" the unit is anyone's guess. */
		if ((!first || *text) && !isalpha((unsigned char)text[-1]) &&
		    !(text[-1] == ' ' && isalpha((unsigned char)text[-2])))
			return -EINVAL;
		total += part;
	} while (*text);
	*ret_ms = total;
	return 0;
}

int pt_parse_bool(const char *text, bool *ret)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < PT_COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return 0;
		}
	}
	return -EINVAL;
}
