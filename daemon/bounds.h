/* How much clients may ask, beyond what http/server.h bounds. docs/operations.md lists both. */
#pragma once

#include "base/util.h"

#define PT_MAX_QUEUED_QUERIES 64
#define PT_STOP_PATIENCE_S 5 /* For clients to read their last lines. */
