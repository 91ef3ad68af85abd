#include "cli/page.h"

#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <unistr.h>
#include <uniwidth.h>

#define DEFAULT_WIDTH 80
#define BAR_WIDTH 8

bool pt_terminal_is_capable(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && pt_streq(term, "dumb"));
}

void pt_page_fit(struct pt_page *page, int fd)
{
	const char *no_color = getenv("NO_COLOR");
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) < 0)
		return;
	setlocale(LC_CTYPE, "");
	page->width = size.ws_col ? size.ws_col : DEFAULT_WIDTH;
	page->colour = pt_terminal_is_capable(fd) && !(no_color && *no_color);
	page->unicode = pt_streq(nl_langinfo(CODESET), "UTF-8");
}

static bool is_style(char c)
{
	return c > 0 && c < PT_STYLES;
}

/* Returns the size of the first character. */
static size_t measure(const char *markup, size_t *ret_width)
{
	ucs4_t c;

	*ret_width = !is_style(*markup);
	int size = *markup & 0x80 ? u8_strmbtouc(&c, (const uint8_t *)markup) : 1;
	if (size <= 1)
		return 1;
	int width = uc_width(c, "UTF-8");
	*ret_width = width > 0 ? width : 0;
	return size;
}

static size_t width_until(const char *markup, char end)
{
	size_t total = 0;

	for (size_t width; *markup && *markup != end; total += width)
		markup += measure(markup, &width);
	return total;
}

size_t pt_markup_width(const char *markup)
{
	return width_until(markup, '\0');
}

size_t pt_markup_cut(struct pt_buf *out, const char *markup, size_t width, size_t tail,
		     bool unicode)
{
	size_t total = pt_markup_width(markup), taken = 0;
	bool marked = false;

	if (total <= width) {
		pt_buf_add_text(out, markup);
		return total;
	}
	for (size_t at = 0, size, step; *markup; markup += size, at += step) {
		size = measure(markup, &step);
		if (is_style(*markup) || at + step + tail < width || (tail && at + tail >= total)) {
			pt_buf_add(out, markup, size);
			taken += step;
		} else if (!marked && taken < width) {
			pt_buf_add_text(out, unicode ? "…" : "~");
			taken++;
			marked = true;
		}
	}
	return taken;
}

void pt_markup_wrap(struct pt_buf *out, const char *markup, size_t indent, size_t width)
{
	char style = '\0';

	for (size_t column = indent, size, step; *markup; markup += size) {
		size = measure(markup, &step);
		bool at_blank = *markup == ' ';
		size_t needed = step + (at_blank ? width_until(markup + 1, ' ') : 0);

		if (column > indent && column + needed > width) {
			pt_buf_printf(out, "\n%*s%.1s", (int)indent, "", &style);
			column = indent;
			if (at_blank)
				continue;
		}
		if (is_style(*markup))
			style = *markup;
		pt_buf_add(out, markup, size);
		column += step;
	}
}

void pt_page_add_paragraph(struct pt_page *page, const struct pt_buf *markup)
{
	if (markup->error)
		page->text.error = markup->error;
	pt_markup_wrap(&page->text, pt_buf_text(markup), 0, page->width ? page->width : SIZE_MAX);
	pt_buf_add_char(&page->text, '\n');
}

void pt_page_encode(const struct pt_page *page, struct pt_buf *out)
{
	static const char *const sequences[PT_STYLES] = { "",	  "0",	  "0;1",  "0;2",
							  "0;31", "0;33", "0;32", "0;36" };
	const char plain = PT_PLAIN[0];
	char style = plain;

	if (page->text.error)
		out->error = page->text.error;
	for (const char *at = pt_buf_text(&page->text); *at; at++) {
		char next = is_style(*at) ? *at : *at == '\n' ? plain : style;

		if (page->colour && next != style)
			pt_buf_printf(out, "\033[%sm", sequences[(int)next]);
		style = next;
		if (!is_style(*at))
			pt_buf_add_char(out, *at);
	}
}

void pt_page_add_count(const struct pt_page *page, struct pt_buf *out, double count)
{
	char digits[32];

	/* Only a terminal gets separators: elsewhere the reader may be awk. */
	snprintf(digits, sizeof(digits), "%.0f", count);
	for (size_t left = strlen(digits), i = 0; left; i++, left--) {
		if (page->width && i && left % 3 == 0)
			pt_buf_add_char(out, ',');
		pt_buf_add_char(out, digits[i]);
	}
}

void pt_page_add_counted(const struct pt_page *page, struct pt_buf *out, double count,
			 const char *noun)
{
	pt_page_add_count(page, out, count);
	pt_buf_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void pt_page_add_bar(const struct pt_page *page, struct pt_buf *out, double filled)
{
	static const char *const eighths[] = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	long left = lround(fmin(fmax(filled, 0), 1) * BAR_WIDTH * 8);

	for (int i = 0; page->width && i < BAR_WIDTH; i++) {
		long part = (long)pt_min(left, 8);

		pt_buf_add_text(out, page->unicode ? eighths[part] : part >= 4 ? "#" : " ");
		left -= part;
	}
}

void pt_markup_add_share(struct pt_buf *out, double share)
{
	if (share > 0 && share < 0.0005)
		pt_buf_add_text(out, "<0.1%");
	else
		pt_buf_printf(out, "%.1f%%", share * 100);
}

void pt_markup_add_duration(struct pt_buf *out, uint64_t ms)
{
	uint64_t seconds = (ms + 500) / 1000;

	if (ms < 1000) {
		pt_buf_printf(out, "%" PRIu64 "ms", ms);
	} else if (seconds < 60) {
		pt_buf_printf(out, "%.3gs", (double)ms / 1000);
	} else {
		if (seconds >= 3600)
			pt_buf_printf(out, "%" PRIu64 "h", seconds / 3600);
		if (seconds / 60 % 60)
			pt_buf_printf(out, "%" PRIu64 "m", seconds / 60 % 60);
		if (seconds % 60)
			pt_buf_printf(out, "%" PRIu64 "s", seconds % 60);
	}
}

void pt_markup_add_size(struct pt_buf *out, double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB" };
	size_t unit = 0;

	for (; bytes >= 999.5 && unit < PT_COUNT(units) - 1; unit++)
		bytes /= 1024;
	pt_buf_printf(out, "%.3g %s", bytes, units[unit]);
}

void pt_markup_add_time(struct pt_buf *out, uint64_t unix_ms, bool with_date)
{
	time_t seconds = (time_t)(unix_ms / 1000);
	struct tm local;
	char text[32];

	if (localtime_r(&seconds, &local))
		pt_buf_add(out, text,
			   strftime(text, sizeof(text), with_date ? "%F %T" : "%T", &local));
}
