#include "cli/web_access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <sys/random.h>

#include <event2/http.h>

#include "base/io.h"
#include "base/text.h"

#define RANDOM_BYTES 16
#define MAX_FILE_BYTES (4 * PT_KIB)
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BEARER "Bearer "

int pt_access_make_token(struct pt_access *access, struct pt_error *err)
{
	PT_SCOPED(pt_buf) text = { 0 };
	uint8_t bytes[RANDOM_BYTES];

	if (getentropy(bytes, sizeof(bytes)) < 0)
		return pt_fail(err, pt_errno(), "cannot make a token: %m");
	pt_text_add_hex(&text, bytes, sizeof(bytes));
	if (text.error)
		return pt_fail_memory(err);
	memcpy(access->token, text.data, text.size);
	return 0;
}

int pt_access_read_token(struct pt_access *access, const char *path, struct pt_error *err)
{
	PT_SCOPED(pt_buf) file = { .limit = MAX_FILE_BYTES };

	int r = pt_read_file(path, &file);
	if (r < 0 && r != -EFBIG)
		return pt_fail(err, -EINVAL, "cannot read the token in %s: %s", path, strerror(-r));

	const char *start = pt_buf_text(&file), *end = start + file.size;
	size_t length = 0;

	start = pt_skip_prefix(start, BYTE_ORDER_MARK) ?: start;
	start += strspn(start, BLANKS);
	while (isascii(start[length]) && isgraph((unsigned char)start[length]))
		length++;
	if (r < 0 || length < PT_TOKEN_MIN || length > PT_TOKEN_MAX ||
	    start + length + strspn(start + length, BLANKS) != end)
		return pt_fail(err, -EINVAL,
			       "%s must hold one word of %d to %d ASCII characters; "
			       "\"openssl rand -hex 16\" makes one",
			       path, PT_TOKEN_MIN, PT_TOKEN_MAX);
	memcpy(access->token, start, length);
	return 0;
}

void pt_access_clear(struct pt_access *access)
{
	pt_vec_clear(&access->hosts);
}

/* A stranger's page can reach us by pointing its own name at our address, but it cannot make the
 * browser send another name. The port is not compared, since a tunnel changes it. */
bool pt_access_knows_host(const struct pt_access *access, const char *header)
{
	struct in6_addr address;
	char name[256];

	if (!header)
		return false;

	bool bracketed = *header == '[';
	int length = (int)strcspn(header + bracketed, bracketed ? "]" : ":");
	if (snprintf(name, sizeof(name), "%.*s", length, header + bracketed) >= (int)sizeof(name))
		return false;
	if (inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1)
		return true;
	pt_for_each(host, &access->hosts)
		if (strcasecmp(name, *host) == 0)
			return true;
	return strcasecmp(name, "localhost") == 0;
}

/* Its time depends only on the guess: both are padded to the same length. */
static bool is_token(const struct pt_access *access, const char *guess)
{
	char padded[sizeof(access->token)] = { 0 };
	volatile unsigned char difference = 0;

	memcpy(padded, guess, strnlen(guess, sizeof(padded)));
	for (size_t i = 0; i < sizeof(padded); i++)
		difference |= padded[i] ^ access->token[i];
	return !difference;
}

bool pt_access_admits(const struct pt_access *access, const struct pt_http_request *request,
		      struct pt_buf *query)
{
	const char *header = request->authorization;
	bool admitted = false;
	char separator = '?';

	if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
		header += strlen(BEARER);
		admitted = is_token(access, header + strspn(header, " "));
	}

	PT_AUTO_FREE char *copy = strdup(request->query);
	if (!copy)
		query->error = -ENOMEM;
	for (char *rest = copy, *pair; (pair = strsep(&rest, "&"));) {
		const char *encoded = pt_skip_prefix(pair, "token=");

		if (encoded) {
			/* A plus stays one: a token has no spaces, and base64 has pluses. */
			PT_AUTO_FREE char *guess = evhttp_uridecode(encoded, false, NULL);
			admitted |= guess && is_token(access, guess);
		} else if (*pair) {
			pt_buf_printf(query, "%c%s", separator, pair);
			separator = '&';
		}
	}
	return admitted;
}
