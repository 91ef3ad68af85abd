#include "event/pmu.h"

#include <stdarg.h>
#include <stdio.h>

#include "perf/sys.h"

#define AMD_TAKEN_BRANCHES 0xc4
#define AMD_ZEN_FAMILY 0x17

enum lbr_kind {
	LBR_PLAIN,
	LBR_TIMED,	   /* Entries carry cycles. */
	LBR_ARCHITECTURAL, /* So do these, which no longer sit in a ring. */
};

/* Intel's family 6. A wrong code would open and count something else, so none is guessed. */
static const struct intel_group {
	enum lbr_kind lbr;
	uint16_t taken_branches, taken_branches_atom;
	uint8_t models[16];
} intel_groups[] = {
	/* Nehalem to Ivy Bridge */
	{ LBR_PLAIN, 0, 0, { 0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f, 0x2a, 0x2d, 0x3a, 0x3e } },
	/* Haswell and Broadwell */
	{ LBR_PLAIN, 0x20c4, 0, { 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56 } },
	/* Goldmont and Tremont */
	{ LBR_TIMED, 0, 0, { 0x5c, 0x5f, 0x7a, 0x86, 0x96, 0x9c } },
	/* Skylake to Rocket Lake */
	{ LBR_TIMED,
	  0x20c4,
	  0,
	  { 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6, 0x66, 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d,
	    0xa7 } },
	/* Sapphire to Granite Rapids; Alder to Arrow and Lunar Lake */
	{ LBR_ARCHITECTURAL,
	  0x20c4,
	  0xc0c4,
	  { 0x8f, 0xcf, 0xad, 0xae, 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xb5, 0xc5, 0xc6,
	    0xbd } },
	/* Alder Lake N and Sierra Forest, which have only E-cores */
	{ LBR_ARCHITECTURAL, 0xc0c4, 0xc0c4, { 0xbe, 0xaf } },
	/* Panther Lake and Clearwater Forest */
	{ LBR_ARCHITECTURAL, 0xfbc4, 0xfbc4, { 0xcc, 0xdd } },
};

int pt_machine_number(int64_t *ret, const char *path_format, ...)
{
	PT_SCOPED(pt_buf) text = { 0 };
	char path[PATH_MAX], *end;
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	int r = pt_sys_read(path, &text);
	if (r < 0)
		return r;
	int64_t number = strtoll(pt_buf_text(&text), &end, 10);
	if (!text.size || *end)
		return -EBADMSG;
	*ret = number;
	return 0;
}

int pt_machine_cpus(const char *path, struct pt_cpus *ret)
{
	PT_SCOPED(pt_buf) text = { 0 };
	int r = pt_sys_read(path, &text);

	return r < 0 ? r : pt_cpus_parse(pt_buf_text(&text), ret);
}

static void learn_intel(struct pt_pmu *pmu, unsigned family, unsigned model)
{
	bool atom = pmu->hybrid && !pt_streq(pmu->name, "cpu_core");

	if (pmu->branch_caps.depth >= 16) /* Nehalem or later. */
		pmu->branch_caps.mispredicts = PT_GRANTED_YES;
	for (size_t i = 0; family == 6 && model && i < PT_COUNT(intel_groups); i++) {
		const struct intel_group *group = &intel_groups[i];

		if (!memchr(group->models, (int)model, sizeof(group->models)))
			continue;
		pmu->taken_branches = atom ? group->taken_branches_atom : group->taken_branches;
		pmu->branch_caps.cycles = group->lbr == LBR_PLAIN ? PT_GRANTED_NO : PT_GRANTED_YES;
		pmu->branch_caps.hw_index_usable =
			group->lbr != LBR_ARCHITECTURAL && pmu->branch_caps.depth;
	}
}

static void learn_amd(struct pt_pmu *pmu, unsigned family)
{
	PT_SCOPED(pt_buf) text = { 0 };

	pmu->brs = pt_sys_read(PT_PMU_FOLDER "/cpu/events/branch-brs", &text) == 0;
	pmu->taken_branches = family >= AMD_ZEN_FAMILY ? AMD_TAKEN_BRANCHES : 0;
	pmu->branch_caps.mispredicts = pmu->brs ? PT_GRANTED_NO : PT_GRANTED_YES;
	pmu->branch_caps.cycles = PT_GRANTED_NO;
}

static unsigned hex_after(const char *text, const char *label)
{
	const char *at = strstr(text, label);
	return at ? strtoul(at + strlen(label), NULL, 16) : UINT_MAX;
}

static void learn_model(struct pt_pmu *pmu)
{
	/* On x86: cpu:type:x86,ven0000fam0006mod008F:feature:... */
	PT_SCOPED(pt_buf) buf = { 0 };
	(void)pt_sys_read("/sys/devices/system/cpu/modalias", &buf); /* Or the model is unknown. */
	const char *alias = pt_buf_text(&buf);

	if (pt_skip_prefix(alias, "cpu:type:x86,ven0000")) {
		learn_intel(pmu, hex_after(alias, "fam"), hex_after(alias, "mod"));
	} else if (pt_skip_prefix(alias, "cpu:type:x86,ven0002")) {
		learn_amd(pmu, hex_after(alias, "fam"));
	} else if (pt_skip_prefix(alias, "cpu:type:aarch64")) {
		pmu->branch_caps.mispredicts = pmu->branch_caps.cycles = PT_GRANTED_YES;
	} else if (strcasestr(alias, "cpu:type:power")) {
		pmu->branch_caps.mispredicts = PT_GRANTED_YES;
		pmu->branch_caps.cycles = PT_GRANTED_NO;
	}
}

/* A core's PMU is named cpu, or else lists the CPUs that it serves. */
static bool load(struct pt_pmu *pmu, const char *name, unsigned cpu)
{
	struct pt_pmu found = { .hybrid = pt_skip_prefix(name, "cpu_") };
	int64_t type, depth = 0;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), PT_PMU_FOLDER "/%s/cpus", name);
	if (pt_streq(name, "cpu"))
		memset(&found.cpus, 0xff, sizeof(found.cpus));
	else if (pt_machine_cpus(path, &found.cpus) < 0 || !pt_cpus_has(&found.cpus, cpu))
		return false;
	if (pt_machine_number(&type, PT_PMU_FOLDER "/%s/type", name) < 0)
		return false;
	(void)pt_machine_number(&depth, PT_PMU_FOLDER "/%s/caps/branches", name);

	snprintf(found.name, sizeof(found.name), "%s", name);
	found.type = type;
	found.branch_caps.depth = depth;
	learn_model(&found);
	*pmu = found;
	return true;
}

void pt_pmu_find(struct pt_pmu *pmu, unsigned cpu)
{
	PT_SCOPED(pt_buf) names = { 0 };

	if (pt_cpus_has(&pmu->cpus, cpu) || load(pmu, "cpu", cpu))
		return;
	memset(pmu, 0, sizeof(*pmu));
	if (pt_sys_list(PT_PMU_FOLDER, &names) < 0)
		return;
	for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
		if (load(pmu, names.data + at, cpu))
			return;
}
