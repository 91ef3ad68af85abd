#include "base/text.h"

#include <unistr.h>

#define REPLACEMENT "\xef\xbf\xbd"

static bool is_printable(ucs4_t c)
{
	return c >= 0x20 && !(c >= 0x7f && c <= 0x9f) && !(c >= 0x2028 && c <= 0x202e) &&
	       !(c >= 0x2066 && c <= 0x2069);
}

static void add_checked(struct pt_buf *buf, const char *text, bool printable)
{
	const char *run = text;

	while (*text) {
		ucs4_t c = (uint8_t)*text;
		int length = c < 0x80 ? 1 : u8_strmbtouc(&c, (const uint8_t *)text);

		if (length > 0 && (!printable || is_printable(c))) {
			text += length;
			continue;
		}
		pt_buf_add(buf, run, text - run);
		pt_buf_add_text(buf, REPLACEMENT);
		text += length > 0 ? length : 1;
		run = text;
	}
	pt_buf_add(buf, run, text - run);
}

void pt_text_add_utf8(struct pt_buf *buf, const char *text)
{
	add_checked(buf, text, false);
}

void pt_text_add_printable(struct pt_buf *buf, const char *text)
{
	add_checked(buf, text, true);
}

void pt_text_add_hex(struct pt_buf *buf, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		pt_buf_add_hex(buf, bytes[i] >> 4);
		pt_buf_add_hex(buf, bytes[i] & 15);
	}
}
