/* The kernel's code: the kernel proper, its modules and its BPF programs. */
#pragma once

#include "symbol/registry.h"

int pt_kernel_new(struct pt_objects *objects, struct pt_kernel **ret);
void pt_kernel_free(struct pt_kernel *kernel); /* Once no job runs. Accepts NULL. */
