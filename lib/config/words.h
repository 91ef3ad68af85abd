/* The fixed words of the config, in which letter case is ignored and _ equals -. */
#pragma once

#include "base/error.h"

struct pt_word {
	const char *name; /* NULL ends a list. */
	uint64_t value;
	bool alias; /* Accepted, but not offered. */
};

/* Whether the `length` bytes at `text` spell `word`. */
bool pt_word_is(const char *text, size_t length, const char *word);
const struct pt_word *pt_word_find(const struct pt_word *words, const char *text, size_t length);

/* Appends the words to the message in `err`, as " a, b or c". Returns -EINVAL. */
int pt_words_offer(const struct pt_word *words, struct pt_error *err);

/* Both return 0, or -EINVAL and what is valid. A set is words joined by +, their values ORed. */
int pt_word_parse(const struct pt_word *words, const char *text, uint64_t *ret,
		  struct pt_error *err);
int pt_word_set_parse(const struct pt_word *words, const char *text, uint64_t *ret,
		      struct pt_error *err);

/* Returns the value of a key among `keys`, and sets that bit of `*given`. An unknown key, a
 * repeated one and an empty value are -EINVAL. */
int pt_key_claim(const struct pt_word *keys, const char *key, const char *value, uint32_t *given,
		 struct pt_error *err);
/* Puts the key and its value before the message in `err`, which says what is valid. */
int pt_key_refuse(const char *key, const char *value, struct pt_error *err);
