/* Something to look at: a toy server that parses, sorts and hashes its requests, for ever. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
#define FIELDS 512

static volatile uint64_t sink;

KEPT static void receive_request(char *text, uint64_t *state)
{
	for (int i = 0; i < FIELDS; i++) {
		*state = *state * 6364136223846793005 + 1;
		text += sprintf(text, "%u ", (unsigned)(*state >> 44));
	}
}

KEPT static void parse_request(char *text, long *fields)
{
	for (int i = 0; i < FIELDS; i++)
		fields[i] = strtol(text, &text, 10);
}

KEPT static void sort_fields(long *fields)
{
	for (int i = 1; i < FIELDS; i++) {
		long value = fields[i];
		int at = i;

		for (; at > 0 && fields[at - 1] > value; at--)
			fields[at] = fields[at - 1];
		fields[at] = value;
	}
}

KEPT static void sign_reply(const long *fields)
{
	uint64_t hash = 0;

	for (int i = 0; i < 64 * FIELDS; i++)
		hash = (hash ^ (uint64_t)fields[i % FIELDS]) * 0x100000001b3;
	sink = hash;
}

KEPT static void serve_request(uint64_t *state)
{
	char text[FIELDS * 10];
	long fields[FIELDS];

	receive_request(text, state);
	parse_request(text, fields);
	sort_fields(fields);
	sign_reply(fields);
}

int main(void)
{
	for (uint64_t state = 1;;)
		serve_request(&state);
}
