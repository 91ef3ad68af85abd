/* The perf.data format, as a file and as a pipe. */
#pragma once

#include "perf/abi.h"

#define PT_FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", in little-endian order. */

struct pt_file_section {
	uint64_t offset, size;
};

/* A pipe has only this, and then records. `size` tells it from a file. */
struct pt_pipe_header {
	uint64_t magic, size;
};

/* After the data comes a section for each bit of `features`, lowest first. */
struct pt_file_header {
	uint64_t magic, size;
	uint64_t attr_size; /* Of an attr together with the section of its IDs. */
	struct pt_file_section attrs, data, event_types;
	uint64_t features[4];
};

enum pt_feature {
	PT_FEATURE_BUILD_ID = 2,
	PT_FEATURE_HOST = 3,
	PT_FEATURE_RELEASE = 4,
	PT_FEATURE_ARCH = 6,
	PT_FEATURE_CPU_COUNT = 7,
	PT_FEATURE_EVENT_NAMES = 12,
	PT_FEATURE_BRANCH_STACK = 15,
	PT_FEATURE_DIRECTORY = 24,
	PT_FEATURE_CPU_CAPS = 28,
	PT_FEATURE_CLOCK = 29,
	PT_FEATURE_PMU_CAPS = 31,
	PT_FEATURES = 32, /* None beyond is read or written. */
};

/* Records that perf adds to the kernel's. They have no trailer, and any size. */
enum {
	PT_RECORD_FIRST_OF_PERF = 64,
	PT_RECORD_ATTR = 64,
	PT_RECORD_TRACING_DATA = 66,
	PT_RECORD_BUILD_ID = 67,
	PT_RECORD_FINISHED_ROUND = 68,
	PT_RECORD_AUXTRACE = 71,
	PT_RECORD_EVENT_UPDATE = 78,
	PT_RECORD_FEATURE = 80,
	PT_RECORD_COMPRESSED = 81,
	PT_RECORD_COMPRESSED2 = 83,
};

#define PT_EVENT_UPDATE_NAME 2
#define PT_MISC_BUILD_ID_SIZE (1 << 15)
#define PT_CLOCK_VERSION 1

/* PMU capabilities. The second is perftap's own: the branch stacks were made in software. */
#define PT_CAP_BRANCH_DEPTH "branches"
#define PT_CAP_EMULATED "emulated_branches"

/* Follows the header of a BUILD_ID record, and precedes the path. */
struct pt_file_build_id {
	int32_t pid;
	uint8_t bytes[PT_BUILD_ID_MAX];
	uint8_t size; /* Only with PT_MISC_BUILD_ID_SIZE. */
	uint8_t reserved[3];
};

struct pt_file_clock {
	uint32_t version, clock_id;
	uint64_t wall_ns, clock_ns; /* One instant, by both clocks. */
};
