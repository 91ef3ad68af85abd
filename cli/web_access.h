/* Who may use the bridge: those who hold the token, and call it by a name that it knows. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "http/server.h"

#define PT_TOKEN_MIN 16
#define PT_TOKEN_MAX 256

/* Start from all zeroes. */
struct pt_access {
	char token[PT_TOKEN_MAX + 1];
	PT_VEC(const char *) hosts; /* Borrowed. localhost and addresses need no entry. */
};

int pt_access_make_token(struct pt_access *access, struct pt_error *err);
int pt_access_read_token(struct pt_access *access, const char *path, struct pt_error *err);
void pt_access_clear(struct pt_access *access);

/* `header` is the request's Host, or NULL. */
bool pt_access_knows_host(const struct pt_access *access, const char *header);

/* Looks for the token in the header, and as token= in the query for clients that can send no
 * header. Appends the rest of the query to `query`, each pair after a '?' or '&'. */
bool pt_access_admits(const struct pt_access *access, const struct pt_http_request *request,
		      struct pt_buf *query);
