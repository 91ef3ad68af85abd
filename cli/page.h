/* Text for people, on its way to a terminal, a file or the screen of `top`.
 *
 * It is marked up: a byte below PT_STYLES sets the style up to the next one or the end of the line.
 * Names enter only through pt_text_add_printable, which lets no such byte pass. */
#pragma once

#include "base/buf.h"

#define PT_PLAIN "\1"
#define PT_BOLD "\2"
#define PT_DIM "\3"
#define PT_RED "\4"
#define PT_YELLOW "\5"
#define PT_GREEN "\6"
#define PT_CYAN "\7"
#define PT_STYLES 8

struct pt_page {
	struct pt_buf text;
	size_t width; /* Of the terminal, or 0 if it is not for one. */
	bool colour, unicode;
	bool live; /* It is drawn again and again: columns stand still, and a row is one line. */
};

/* Whether `fd` is a terminal that understands escape sequences. */
bool pt_terminal_is_capable(int fd);

/* Suits the page to where `fd` leads, as that is now. */
void pt_page_fit(struct pt_page *page, int fd);

/* Adds marked-up text as a line, wrapped at the page's width. */
void pt_page_add_paragraph(struct pt_page *page, const struct pt_buf *markup);

/* Appends the page with its styles as escape sequences, or without them. */
void pt_page_encode(const struct pt_page *page, struct pt_buf *out);

/* Each appends a quantity as people read it. */
void pt_page_add_count(const struct pt_page *page, struct pt_buf *out, double count);
void pt_page_add_counted(const struct pt_page *page, struct pt_buf *out, double count,
			 const char *noun);
/* A bar filled from 0 to 1; nothing unless the page is for a terminal. */
void pt_page_add_bar(const struct pt_page *page, struct pt_buf *out, double filled);
void pt_markup_add_share(struct pt_buf *out, double share);
void pt_markup_add_duration(struct pt_buf *out, uint64_t ms);
void pt_markup_add_size(struct pt_buf *out, double bytes);
void pt_markup_add_time(struct pt_buf *out, uint64_t unix_ms, bool with_date);

/* In terminal columns. */
size_t pt_markup_width(const char *markup);
/* Appends it within `width`, leaving out what comes before its last `tail` columns if need be.
 * Returns the columns taken. */
size_t pt_markup_cut(struct pt_buf *out, const char *markup, size_t width, size_t tail,
		     bool unicode);
/* Appends it from column `indent`, where each further line starts too. */
void pt_markup_wrap(struct pt_buf *out, const char *markup, size_t indent, size_t width);
