/* How much clients may ask of the daemon. docs/operations.md lists these for users. */
#pragma once

#include "base/util.h"

#define PT_MAX_CONNECTIONS 10240
#define PT_MAX_REQUEST_BYTES (16 * PT_KIB)
#define PT_MAX_QUEUED_QUERIES 64
#define PT_REQUEST_DEADLINE_S 10 /* From connecting to the request's last byte. */
#define PT_UNREAD_PATIENCE_S 5	 /* For a client whose unread reply is in others' way. */
#define PT_STOP_PATIENCE_S 5	 /* For clients to read their last lines. */
