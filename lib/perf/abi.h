/* The kernel's header, and what newer kernels and perf itself have added to it. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PT_SAMPLE_BRANCH_COUNTERS (UINT64_C(1) << 19)
#define PT_RECORD_CALLCHAIN_DEFERRED 22
#define PT_CONTEXT_USER_DEFERRED ((uint64_t)-640)

#define PT_BUILD_ID_MAX 20

struct pt_build_id {
	uint8_t size; /* 0 if there is none. */
	uint8_t bytes[PT_BUILD_ID_MAX];
};

/* Decides what a sample's registers mean. */
enum pt_arch {
	PT_ARCH_OTHER,
	PT_ARCH_X86_64,
	PT_ARCH_AARCH64,
};

#if defined(__x86_64__)
#define PT_ARCH_NATIVE PT_ARCH_X86_64
#elif defined(__aarch64__)
#define PT_ARCH_NATIVE PT_ARCH_AARCH64
#else
#define PT_ARCH_NATIVE PT_ARCH_OTHER
#endif
