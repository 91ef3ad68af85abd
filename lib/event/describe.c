#include <inttypes.h>

#include "base/text.h"
#include "event/open.h"
#include "perf/names.h"

/* Fields have the names that perf record -vv gives them, and as there zeroes are left out. */
#define LABEL "  %-24s "

static void add_number(struct pt_buf *out, const char *name, uint64_t value)
{
	if (value)
		pt_buf_printf(out, LABEL "%" PRIu64 "\n", name, value);
}

static void add_hex(struct pt_buf *out, const char *name, uint64_t value)
{
	if (value)
		pt_buf_printf(out, LABEL "%#" PRIx64 "\n", name, value);
}

static void add_bits(struct pt_buf *out, const char *name, uint64_t bits,
		     const char *(*name_of)(unsigned bit))
{
	if (bits)
		pt_buf_printf(out, LABEL, name);
	for (; bits; bits &= bits - 1)
		pt_buf_printf(out, "%s%c", name_of(__builtin_ctzll(bits)) ?: "?",
			      bits & (bits - 1) ? '|' : '\n');
}

static void add_attr(struct pt_buf *out, const struct perf_event_attr *attr)
{
	bool breakpoint = attr->type == PERF_TYPE_BREAKPOINT;

	pt_buf_printf(out, LABEL "%" PRIu32 "\n", "type", attr->type);
	pt_buf_printf(out, LABEL "%#" PRIx64 "\n", "config", (uint64_t)attr->config);
	add_hex(out, breakpoint ? "bp_addr" : "config1", attr->config1);
	add_hex(out, breakpoint ? "bp_len" : "config2", attr->config2);
	add_number(out, "bp_type", attr->bp_type);
	add_number(out, attr->freq ? "sample_freq" : "sample_period", attr->sample_period);
	add_bits(out, "sample_type", attr->sample_type, pt_sample_bit_name);
	add_bits(out, "branch_sample_type", attr->branch_sample_type, pt_branch_sample_bit_name);
	add_hex(out, "sample_regs_user", attr->sample_regs_user);
	add_number(out, "sample_stack_user", attr->sample_stack_user);
	add_number(out, "precise_ip", attr->precise_ip);
	add_number(out, "inherit", attr->inherit);
	add_number(out, "exclude_user", attr->exclude_user);
	add_number(out, "exclude_kernel", attr->exclude_kernel);
	add_number(out, "exclude_hv", attr->exclude_hv);
	add_number(out, "exclude_idle", attr->exclude_idle);
	add_number(out, "exclude_guest", attr->exclude_guest);
	add_number(out, "exclude_callchain_kernel", attr->exclude_callchain_kernel);
	add_number(out, "exclude_callchain_user", attr->exclude_callchain_user);
}

static void add_branch_caps(struct pt_buf *out, const struct pt_branch_caps *caps)
{
	static const char *const words[] = {
		[PT_GRANTED_UNKNOWN] = "unknown", [PT_GRANTED_NO] = "no", [PT_GRANTED_YES] = "yes"
	};

	pt_buf_printf(out, LABEL "depth ", "branch stack");
	if (caps->depth)
		pt_buf_add_decimal(out, caps->depth);
	else
		pt_buf_add_text(out, "unknown");
	pt_buf_printf(out, ", mispredicts %s, cycles %s, types %s\n", words[caps->mispredicts],
		      words[caps->cycles], words[caps->types]);
}

void pt_event_describe(const struct pt_event *event, struct pt_buf *out)
{
	bool unavailable = event->state == PT_EVENT_UNAVAILABLE;

	pt_buf_add_text(out, "event ");
	pt_text_add_printable(out, event->name);
	pt_buf_add_text(out, unavailable ? ": unavailable: " : ": ok");
	pt_text_add_printable(out, unavailable ? event->reason : "");
	pt_buf_add_char(out, '\n');
	add_attr(out, &event->attr);
	if (event->attr.branch_sample_type && !unavailable)
		add_branch_caps(out, &event->branch_caps);
}
