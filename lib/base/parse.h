/* Numbers as people type them. Each takes the whole of `text`, and returns 0 or -EINVAL. */
#pragma once

#include "base/util.h"

/* Decimal, or hexadecimal after 0x. */
int pt_parse_u64(const char *text, uint64_t *ret);
/* 4096, 512K, 128M, 1.5G: powers of 1024, in any case, with B or iB allowed after the letter. */
int pt_parse_size(const char *text, uint64_t *ret_bytes);
/* 100ms, 1.5s, 5m, 1h30m, 1d. A bare number is seconds. */
int pt_parse_duration(const char *text, uint64_t *ret_ms);
/* yes, true, on, 1 and their opposites, in any case. */
int pt_parse_bool(const char *text, bool *ret);
