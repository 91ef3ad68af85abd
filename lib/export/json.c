#include "export/json.h"

#include <jansson.h>

#include "base/text.h"
#include "profile/instant.h"

void pt_json_key(struct pt_buf *out, const char *name)
{
	int last = out->size ? out->data[out->size - 1] : '\n';

	if (last != '{' && last != '[' && last != ':' && last != '\n')
		pt_buf_add_char(out, ',');
	if (name) {
		size_t length = strlen(name);
		char *at = pt_buf_extend(out, length + 3);

		if (at) {
			*at = '"';
			at = mempcpy(at + 1, name, length);
			at[0] = '"';
			at[1] = ':';
		}
	}
}

void pt_json_literal(struct pt_buf *out, const char *name, const char *literal)
{
	pt_json_key(out, name);
	pt_buf_add_text(out, literal);
}

void pt_json_number(struct pt_buf *out, const char *name, uint64_t value)
{
	pt_json_key(out, name);
	pt_buf_add_decimal(out, value);
}

static int append(const char *bytes, size_t size, void *out)
{
	pt_buf_add(out, bytes, size);
	return 0;
}

void pt_json_text(struct pt_buf *out, const char *name, const char *text)
{
	PT_SCOPED(pt_buf) valid = { 0 };

	if (!text) {
		pt_json_literal(out, name, "null");
		return;
	}
	pt_json_key(out, name);
	pt_text_add_utf8(&valid, text);

	/* As ASCII, a reply holds nothing that a terminal would obey. */
	json_t *string = json_stringn_nocheck(pt_buf_text(&valid), valid.size);
	if (valid.error ||
	    json_dump_callback(string, append, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) < 0)
		out->error = out->error ?: -ENOMEM;
	json_decref(string);
}

void pt_json_time(struct pt_buf *out, const char *name, uint64_t ms)
{
	pt_json_literal(out, name, "\"");
	pt_instant_print(ms, out);
	pt_buf_add_char(out, '"');
}

void pt_json_count(struct pt_buf *out, const char *name, bool known, uint64_t value)
{
	if (known)
		pt_json_number(out, name, value);
	else
		pt_json_literal(out, name, "null");
}

void pt_json_hex(struct pt_buf *out, const char *name, bool known, uint64_t value)
{
	pt_json_literal(out, name, known ? "\"0x" : "null");
	if (known) {
		pt_buf_add_hex(out, value);
		pt_buf_add_char(out, '"');
	}
}

void pt_json_share(struct pt_buf *out, const char *name, bool known, uint64_t part, uint64_t whole)
{
	if (!known || !whole) {
		pt_json_literal(out, name, "null");
		return;
	}

	/* In integers, as the locale must not choose the decimal point. */
	unsigned share = ((unsigned __int128)pt_min(part, whole) * 10000 + whole / 2) / whole;
	pt_json_key(out, name);
	pt_buf_printf(out, "%u.%04u", share / 10000, share % 10000);
}
