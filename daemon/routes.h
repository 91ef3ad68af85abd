/* From a URL to a question for the dispatcher. */
#pragma once

#include "daemon/dispatcher.h"

void pt_route_request(struct pt_dispatcher *dispatcher, struct pt_client *client,
		      const struct pt_http_request *request);

/* Sets the keys of a URL's query string, and finishes the query. `after`, unless it is NULL,
 * replaces that key. */
int pt_query_from_url(struct pt_query *query, const char *text, const char *after,
		      struct pt_error *err);
