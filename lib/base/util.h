/* Small things that every file wants. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PT_PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define PT_INLINE static inline __attribute__((always_inline))
#define pt_likely(x) __builtin_expect(!!(x), 1)
#define pt_unlikely(x) __builtin_expect(!!(x), 0)
#define pt_container_of(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))

#define PT_KIB ((size_t)1024)
#define PT_MIB (1024 * PT_KIB)

/* Declares a pointer that `type##_free` releases at the end of its scope. */
#define PT_AUTO(type) __attribute__((cleanup(type##_cleanup))) struct type *
#define PT_DEFINE_AUTO(type)                                 \
	static inline void type##_cleanup(struct type **ptr) \
	{                                                    \
		type##_free(*ptr);                           \
	}                                                    \
	struct type

/* Declares a plain struct that `type##_clear` empties at the end of its scope. */
#define PT_SCOPED(type) __attribute__((cleanup(type##_clear))) struct type
#define PT_AUTO_FREE __attribute__((cleanup(pt_free_cleanup)))
#define PT_AUTO_FD __attribute__((cleanup(pt_close))) int

/* Yield a value and clear its variable, so that the cleanup leaves it alone. */
#define PT_MOVE(ptr)                        \
	({                                  \
		__auto_type moved_ = (ptr); \
		(ptr) = NULL;               \
		moved_;                     \
	})
#define PT_MOVE_FD(fd)             \
	({                         \
		int moved_ = (fd); \
		(fd) = -1;         \
		moved_;            \
	})

static inline void pt_free_cleanup(void *ptr)
{
	free(*(void **)ptr);
}

/* Closes `*fd` unless it is negative, and sets it to -1. Leaves errno alone. */
void pt_close(int *fd);

static inline uint64_t pt_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t pt_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* -1, 0 or 1, for sorting. */
static inline int pt_compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static inline bool pt_is_pow2(uint64_t n)
{
	return n && !(n & (n - 1));
}

static inline uint64_t pt_round_up(uint64_t n, uint64_t step)
{
	return (n + step - 1) / step * step;
}

static inline bool pt_streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *pt_skip_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline const char *pt_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}
