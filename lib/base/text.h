/* Names come from strangers. These keep them text wherever they go. */
#pragma once

#include "base/buf.h"

/* Appends `text` as valid UTF-8: each byte that is not becomes U+FFFD. */
void pt_text_add_utf8(struct pt_buf *buf, const char *text);

/* As above, and so do control characters and those that reorder or break a line: for terminals,
 * logs, headers and line-based formats. */
void pt_text_add_printable(struct pt_buf *buf, const char *text);

/* Appends `size` bytes as hexadecimal digits. */
void pt_text_add_hex(struct pt_buf *buf, const uint8_t *bytes, size_t size);
