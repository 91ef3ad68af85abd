/* perftap-indexer, but for main(). */
#pragma once

#include "base/error.h"

/* Gives up capabilities, memory, time and all system calls but those that indexing needs. */
int pt_indexer_confine(struct pt_error *err);

/* Answers one request of symbol/indexer.h. Returns 0 if the answer was sent, whatever it says. */
int pt_indexer_serve(int socket);

/* Answers with a failure. */
int pt_indexer_refuse(int socket, const struct pt_error *why);
