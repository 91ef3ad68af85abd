#include "profile/instant.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "base/parse.h"

#define DIGITS "0123456789"
#define FIRST_UNIX_MS UINT64_C(100000000000) /* As seconds, this would be the year 5138. */

static int parse_rfc3339(const char *text, uint64_t *ret_ms)
{
	struct tm tm = { 0 };
	uint64_t fraction_ms = 0;
	char zone[8];

	text = strptime(text, "%Y-%m-%d", &tm);
	if (!text || !*text || !strchr("Tt ", *text) || !(text = strptime(text + 1, "%T", &tm)))
		return -EINVAL;
	if (*text == '.') {
		for (unsigned unit = 100; isdigit((unsigned char)*++text); unit /= 10)
			fraction_ms += (uint64_t)(*text - '0') * unit;
	}
	if (!*text || strlen(text) >= sizeof(zone))
		return -EINVAL;

	/* A URL turns a bare + into a space. */
	memcpy(zone, text, strlen(text) + 1);
	zone[0] = (char)(zone[0] == ' ' ? '+' : toupper((unsigned char)zone[0]));
	text = strptime(zone, "%z", &tm);
	if (!text || *text)
		return -EINVAL;

	int month = tm.tm_mon;
	long offset = tm.tm_gmtoff;
	time_t seconds = timegm(&tm) - offset;
	if (seconds < 0 || tm.tm_mon != month)
		return -EINVAL; /* Such as February 30. */
	*ret_ms = (uint64_t)seconds * 1000 + fraction_ms;
	return 0;
}

int pt_instant_parse(const char *text, struct pt_instant *ret)
{
	const char *relative = pt_skip_prefix(text, "now") ?: text;

	*ret = (struct pt_instant){ .kind = PT_INSTANT_AGO };
	if (relative != text && !*relative)
		return 0;
	if (*relative == '-')
		return pt_parse_duration(relative + 1, &ret->ms);

	ret->kind = PT_INSTANT_UNIX;
	if (text[strspn(text, DIGITS ".")])
		return parse_rfc3339(text, &ret->ms);
	if (pt_parse_u64(text, &ret->ms) == 0 && ret->ms >= FIRST_UNIX_MS)
		return 0;
	return pt_parse_duration(text, &ret->ms);
}

void pt_instant_print(uint64_t ms, struct pt_buf *out)
{
	time_t seconds = (time_t)(ms / 1000);
	char text[40] = "";
	struct tm tm;

	if (gmtime_r(&seconds, &tm))
		strftime(text, sizeof(text), "%FT%T", &tm);
	pt_buf_printf(out, "%s.%03" PRIu64 "Z", text, ms % 1000);
}
