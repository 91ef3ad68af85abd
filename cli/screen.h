/* The whole terminal, through ncurses: lines of markup out, and keys in. */
#pragma once

#include "base/error.h"
#include "cli/page.h"

/* Keys that are not characters. */
enum {
	PT_KEY_NONE = -100, /* The wait ended, or the size changed. */
	PT_KEY_QUIT,	    /* A signal, or the terminal is gone. */
	PT_KEY_UP,
	PT_KEY_DOWN,
	PT_KEY_LEFT,
	PT_KEY_RIGHT,
	PT_KEY_PAGE_UP,
	PT_KEY_PAGE_DOWN,
	PT_KEY_HOME,
	PT_KEY_END,
	PT_KEY_BACK_TAB,
	PT_KEY_BACKSPACE,
	PT_KEY_ENTER,
	PT_KEY_ESCAPE,
};

struct pt_screen;

int pt_screen_new(struct pt_screen **ret, struct pt_error *err);
void pt_screen_free(struct pt_screen *screen);
PT_DEFINE_AUTO(pt_screen);

/* Starts a blank frame, suits `page` to it and returns its height. */
int pt_screen_begin(struct pt_page *page);
/* Draws markup up to its first line's end, cut to the width. */
void pt_screen_draw(const struct pt_page *page, int y, const char *markup, bool selected);
/* Shows the frame. The cursor, if wanted, is after what was drawn last. */
void pt_screen_end(bool cursor);

/* Returns a byte or one of the keys above. */
int pt_screen_read_key(int timeout_ms);
