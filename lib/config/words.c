#include "config/words.h"

#include <ctype.h>

static int fold(char c)
{
	return c == '_' ? '-' : tolower((unsigned char)c);
}

bool pt_word_is(const char *text, size_t length, const char *word)
{
	if (strlen(word) != length)
		return false;
	for (size_t i = 0; i < length; i++)
		if (fold(text[i]) != fold(word[i]))
			return false;
	return true;
}

const struct pt_word *pt_word_find(const struct pt_word *words, const char *text, size_t length)
{
	for (; words->name; words++)
		if (pt_word_is(text, length, words->name))
			return words;
	return NULL;
}

int pt_words_offer(const struct pt_word *words, struct pt_error *err)
{
	/* Aliases come last. */
	for (const struct pt_word *word = words; err && word->name && !word->alias; word++) {
		bool last = !word[1].name || word[1].alias;
		const char *joint = last ? " or" : ",";

		pt_error_set(err, "%s%s %s", err->message, word == words ? "" : joint, word->name);
	}
	return -EINVAL;
}

int pt_word_parse(const struct pt_word *words, const char *text, uint64_t *ret,
		  struct pt_error *err)
{
	const struct pt_word *word = pt_word_find(words, text, strlen(text));

	if (!word) {
		pt_error_set(err, "use");
		return pt_words_offer(words, err);
	}
	*ret = word->value;
	return 0;
}

int pt_word_set_parse(const struct pt_word *words, const char *text, uint64_t *ret,
		      struct pt_error *err)
{
	static const char joints[] = "+, \t";
	uint64_t set = 0;

	do {
		size_t length = strcspn(text, joints);
		const struct pt_word *word = pt_word_find(words, text, length);

		if (!word) {
			pt_error_set(err, "use one or more, joined by +, of");
			return pt_words_offer(words, err);
		}
		set |= word->value;
		text += length + strspn(text + length, joints);
	} while (*text);
	*ret = set;
	return 0;
}

int pt_key_claim(const struct pt_word *keys, const char *key, const char *value, uint32_t *given,
		 struct pt_error *err)
{
	uint64_t index = 0;

	if (pt_word_parse(keys, key, &index, err) < 0)
		return pt_fail(err, -EINVAL, "unknown key \"%.100s\"; %s", key, err->message);
	if (*given & 1u << index)
		return pt_fail(err, -EINVAL, "%s is given twice; keep one", key);
	if (!value[0])
		return pt_fail(err, -EINVAL, "%s has no value; give one or leave the key out", key);
	*given |= 1u << index;
	return (int)index;
}

int pt_key_refuse(const char *key, const char *value, struct pt_error *err)
{
	return pt_fail(err, -EINVAL, "%s cannot be \"%.100s\"; %s", key, value, err->message);
}
