#include "proc/cgroup.h"

#include <stdio.h>

#define CONTAINER_DIGITS 64
#define HEX "0123456789abcdef"

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length > suffix_length && pt_streq(text + length - suffix_length, suffix);
}

static bool is_unit(const char *name)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	for (size_t i = 0; i < PT_COUNT(types); i++)
		if (ends_with(name, types[i]))
			return true;
	return false;
}

/* Whether the unit's name is made up anew for each run, as systemd-run does for services. */
static bool is_transient(const char *unit)
{
	return pt_skip_prefix(unit, "run-") ||
	       (ends_with(unit, ".scope") && !pt_streq(unit, "init.scope"));
}

/* A bare ID, or RUNTIME-ID with or without .scope, or SLICE:RUNTIME:ID. The monitors of CRI-O and
 * Podman, in RUNTIME-conmon-ID, are no part of the container. */
static void parse_container(const char *name, struct pt_cgroup_facts *facts)
{
	static const char *const prefixes[] = { "",	   "docker-", "cri-containerd-",
						"crio-",   "libpod-", "libpod-payload-",
						"nerdctl-" };
	const char *colon = strrchr(name, ':');

	for (size_t i = 0; i < PT_COUNT(prefixes); i++) {
		const char *id = pt_skip_prefix(colon ? colon + 1 : name, prefixes[i]);

		if (id && strspn(id, HEX) == CONTAINER_DIGITS &&
		    (!id[CONTAINER_DIGITS] || pt_streq(id + CONTAINER_DIGITS, ".scope")))
			memcpy(facts->container, id, CONTAINER_DIGITS);
	}
}

/* podUID, or kubepods-CLASS-podUID.slice with _ for -. A static pod's UID is 32 bare digits. */
static void parse_pod(const char *name, struct pt_cgroup_facts *facts)
{
	const char *dash = strstr(name, "-pod");
	const char *uid = pt_skip_prefix(dash ? dash + 1 : name, "pod");
	if (!uid)
		return;

	size_t length = strspn(uid, HEX "-_");
	if ((length != 36 && length != 32) ||
	    (uid[length] && !pt_skip_prefix(uid + length, ".slice")))
		return;
	for (size_t i = 0; i < length; i++)
		facts->pod_uid[i] = uid[i] == '_' ? '-' : uid[i];
	facts->pod_uid[length] = '\0';
}

/* As in the journal, the unit is the first name below the slices: what lies further down is that
 * unit's own business. Of nested containers and pods, the innermost counts. */
void pt_cgroup_parse(const char *path, struct pt_cgroup_facts *ret)
{
	char name[NAME_MAX + 1], slice[NAME_MAX + 1] = "-.slice";
	bool among_slices = true;

	*ret = (struct pt_cgroup_facts){ 0 };
	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");

		snprintf(name, sizeof(name), "%.*s", (int)pt_min(length, NAME_MAX), path);
		path += length;
		parse_container(name, ret);
		parse_pod(name, ret);
		if (!among_slices)
			continue;

		const char *unit = name + (name[0] == '_'); /* systemd escapes names with it. */
		among_slices = ends_with(unit, ".slice");
		if (among_slices) {
			snprintf(slice, sizeof(slice), "%s", unit);
		} else if (is_unit(unit)) {
			snprintf(ret->unit, sizeof(ret->unit), "%s", unit);
			snprintf(ret->stable_unit, sizeof(ret->stable_unit), "%s",
				 is_transient(unit) ? slice : unit);
		}
	}
}
