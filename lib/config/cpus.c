#include <ctype.h>

#include "config/config.h"

/* Takes a CPU's number and the blanks around it off `*text`. */
static int take_cpu(const char **text, unsigned *ret)
{
	const char *start = *text + strspn(*text, " \t");
	char *end;

	if (!isdigit((unsigned char)*start))
		return -EINVAL;
	unsigned long cpu = strtoul(start, &end, 10);
	if (cpu >= PT_MAX_CPUS)
		return -EINVAL;
	*ret = cpu;
	*text = end + strspn(end, " \t\n");
	return 0;
}

int pt_cpus_parse(const char *text, struct pt_cpus *ret)
{
	struct pt_cpus cpus = { 0 };

	for (;; text++) {
		unsigned first, last;

		if (take_cpu(&text, &first) < 0)
			return -EINVAL;
		last = first;
		if (*text == '-') {
			text++;
			if (take_cpu(&text, &last) < 0 || last < first)
				return -EINVAL;
		}
		for (unsigned cpu = first; cpu <= last; cpu++)
			cpus.bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
		if (!*text)
			break;
		if (*text != ',' && *text != '+')
			return -EINVAL;
	}
	*ret = cpus;
	return 0;
}

bool pt_cpus_overlap(const struct pt_cpus *a, const struct pt_cpus *b)
{
	for (size_t i = 0; i < PT_COUNT(a->bits); i++)
		if (a->bits[i] & b->bits[i])
			return true;
	return false;
}
