/* A frame is an object and a file offset, so that processes, restarts and containers merge. It
 * holds no raw address. A caller's frame is its return address less one: inside the call. */
#pragma once

#include "perf/record.h"

typedef uint64_t pt_frame; /* From the top: level, object ID, offset. */

#define PT_FRAME_OFFSET_BITS 40
#define PT_FRAME_OBJECT_BITS 22
#define PT_NO_OFFSET ((UINT64_C(1) << PT_FRAME_OFFSET_BITS) - 1) /* The base is unknown. */
#define PT_NO_FRAME ((pt_frame)0)

/* Objects that always exist, have no tables and need no reference. No object has ID 0. */
enum {
	PT_OBJECT_ID_UNKNOWN = 1, /* [unknown] */
	PT_OBJECT_ID_KERNEL,	  /* [kernel], outside every known mapping. */
};

static inline pt_frame pt_frame_make(enum pt_level level, uint32_t object, uint64_t offset)
{
	return (uint64_t)level << (PT_FRAME_OBJECT_BITS + PT_FRAME_OFFSET_BITS) |
	       (uint64_t)object << PT_FRAME_OFFSET_BITS | pt_min(offset, PT_NO_OFFSET);
}

static inline enum pt_level pt_frame_level(pt_frame frame)
{
	return frame >> (PT_FRAME_OBJECT_BITS + PT_FRAME_OFFSET_BITS);
}

static inline uint32_t pt_frame_object(pt_frame frame)
{
	return (frame >> PT_FRAME_OFFSET_BITS) & ((1U << PT_FRAME_OBJECT_BITS) - 1);
}

static inline uint64_t pt_frame_offset(pt_frame frame)
{
	return frame & PT_NO_OFFSET;
}

static inline pt_frame pt_frame_at(pt_frame frame, uint64_t offset)
{
	return pt_frame_make(pt_frame_level(frame), pt_frame_object(frame), offset);
}
