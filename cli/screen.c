#include "cli/screen.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 25

struct pt_screen {
	SCREEN *terminal;
};

static const struct {
	attr_t attributes;
	short colour; /* 0: the terminal's own. */
} styles[PT_STYLES] = {
	{ A_NORMAL },
	{ A_NORMAL },
	{ A_BOLD },
	{ A_DIM },
	{ A_NORMAL, COLOR_RED },
	{ 0, COLOR_YELLOW },
	{ 0, COLOR_GREEN },
	{ 0, COLOR_CYAN },
};

static volatile sig_atomic_t signalled;

static void on_signal(int number)
{
	signalled = 1;
}

int pt_screen_new(struct pt_screen **ret, struct pt_error *err)
{
	struct sigaction action = { .sa_handler = on_signal };

	PT_AUTO(pt_screen) screen = calloc(1, sizeof(*screen));
	if (!screen)
		return pt_fail_memory(err);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	setlocale(LC_CTYPE, "");
	screen->terminal = newterm(NULL, stdout, stdin);
	if (!screen->terminal)
		return pt_fail(err, -ENOTTY, "this terminal's type is unknown; try TERM=xterm");

	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	if (has_colors() && start_color() == OK && use_default_colors() == OK)
		for (short style = 1; style < PT_STYLES; style++)
			if (styles[style].colour)
				init_pair(style, styles[style].colour, -1);
	*ret = PT_MOVE(screen);
	return 0;
}

void pt_screen_free(struct pt_screen *screen)
{
	if (screen && screen->terminal) {
		endwin();
		delscreen(screen->terminal);
	}
	free(screen);
}

int pt_screen_begin(struct pt_page *page)
{
	pt_page_fit(page, STDOUT_FILENO);
	page->width = COLS;
	page->live = true;
	erase();
	return LINES;
}

void pt_screen_draw(const struct pt_page *page, int y, const char *markup, bool selected)
{
	PT_AUTO_FREE char *line = strndup(markup, strcspn(markup, "\n"));
	PT_SCOPED(pt_buf) cut = { 0 };

	if (!line || move(y, 0) == ERR)
		return;
	size_t width = pt_markup_cut(&cut, line, page->width, 0, page->unicode);
	attrset(selected ? A_REVERSE : A_NORMAL);
	for (const unsigned char *at = (const unsigned char *)pt_buf_text(&cut); *at; at++) {
		if (*at < PT_STYLES && !selected)
			attrset(styles[*at].attributes |
				(page->colour && styles[*at].colour ? COLOR_PAIR(*at) : 0));
		else if (*at >= PT_STYLES && (*at < 0x80 || page->unicode))
			addch(*at);
		else if (*at >= 0xc0)
			addch('?');
	}
	for (; selected && width < page->width; width++)
		addch(' ');
	attrset(A_NORMAL);
}

void pt_screen_end(bool cursor)
{
	curs_set(cursor);
	refresh();
}

int pt_screen_read_key(int timeout_ms)
{
	static const int keys[][2] = {
		{ KEY_UP, PT_KEY_UP },	       { KEY_DOWN, PT_KEY_DOWN },
		{ KEY_LEFT, PT_KEY_LEFT },     { KEY_RIGHT, PT_KEY_RIGHT },
		{ KEY_PPAGE, PT_KEY_PAGE_UP }, { KEY_NPAGE, PT_KEY_PAGE_DOWN },
		{ KEY_HOME, PT_KEY_HOME },     { KEY_END, PT_KEY_END },
		{ KEY_BTAB, PT_KEY_BACK_TAB }, { KEY_BACKSPACE, PT_KEY_BACKSPACE },
		{ '\b', PT_KEY_BACKSPACE },    { 0x7f, PT_KEY_BACKSPACE },
		{ KEY_ENTER, PT_KEY_ENTER },   { '\r', PT_KEY_ENTER },
		{ '\n', PT_KEY_ENTER },	       { '\033', PT_KEY_ESCAPE },
	};
	struct pollfd input = { .fd = STDIN_FILENO };

	timeout(timeout_ms);
	int key = signalled ? ERR : getch();
	if (signalled || (key == ERR && poll(&input, 1, 0) > 0))
		return PT_KEY_QUIT;
	for (size_t i = 0; i < PT_COUNT(keys); i++)
		if (key == keys[i][0])
			return keys[i][1];
	return key > 0 && key < KEY_MIN ? key : PT_KEY_NONE;
}
