#include "proc/cgroup.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define INNER "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define POD "1b2c3d4e-0000-4aaa-8bbb-123456789abc"
#define POD_SLICE "kubepods-burstable-pod1b2c3d4e_0000_4aaa_8bbb_123456789abc.slice"
#define IN_POD "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE
#define STATIC_POD "00112233445566778899aabbccddeeff"

static const struct {
	const char *path;
	struct pt_cgroup_facts want;
} cases[] = {
	{ "" },
	{ "/" },
	{ "/system.slice" },
	{ "/batch/a.service" },
	{ "/init.scope", { "init.scope", "init.scope" } },
	{ "/lone.scope", { "lone.scope", "-.slice" } },
	{ "/system.slice/a.service", { "a.service", "a.service" } },
	{ "//system.slice/a.service/worker/", { "a.service", "a.service" } },
	{ "/system.slice/_cpu.service", { "cpu.service", "cpu.service" } },
	{ "/system.slice/run-u17.service", { "run-u17.service", "system.slice" } },
	{ "/system.slice/system-getty.slice/getty@tty1.service",
	  { "getty@tty1.service", "getty@tty1.service" } },
	{ "/user.slice/user-1000.slice/session-3.scope", { "session-3.scope", "user-1000.slice" } },
	{ "/user.slice/user-1000.slice/user@1000.service/app.slice/b.service",
	  { "user@1000.service", "user@1000.service" } },
	{ "/docker/" ID, { .container = ID } },
	{ "/docker/" ID "0" },
	{ "/default/" ID, { .container = ID } },
	{ "/system.slice/docker-" ID ".scope", { "docker-" ID ".scope", "system.slice", ID } },
	{ "/machine.slice/libpod-" ID ".scope/container",
	  { "libpod-" ID ".scope", "machine.slice", ID } },
	{ "/machine.slice/libpod-conmon-" ID ".scope",
	  { "libpod-conmon-" ID ".scope", "machine.slice" } },
	{ "/libpod_parent/libpod-" ID, { .container = ID } },
	{ "/machine.slice/machine-libpod_pod_" ID ".slice" },
	{ IN_POD, { .pod_uid = POD } },
	{ IN_POD "/cri-containerd-" ID ".scope",
	  { "cri-containerd-" ID ".scope", POD_SLICE, ID, POD } },
	{ IN_POD "/crio-" ID ".scope", { "crio-" ID ".scope", POD_SLICE, ID, POD } },
	{ IN_POD "/crio-conmon-" ID ".scope", { "crio-conmon-" ID ".scope", POD_SLICE, "", POD } },
	{ "/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID,
	  { "containerd.service", "containerd.service", ID, POD } },
	{ "/kubepods/besteffort/pod" POD "/" ID, { .container = ID, .pod_uid = POD } },
	{ "/kubepods/pod" STATIC_POD "/crio-" ID, { .container = ID, .pod_uid = STATIC_POD } },
	{ "/docker/" ID "/kubepods/pod" POD "/" INNER, { .container = INNER, .pod_uid = POD } },
	{ "/podcast/" ID ID ID ID ID },
};

static void test_paths(void **state)
{
	for (size_t i = 0; i < PT_COUNT(cases); i++) {
		const struct pt_cgroup_facts *want = &cases[i].want;
		struct pt_cgroup_facts got;

		pt_cgroup_parse(cases[i].path, &got);
		check_row(cases[i].path, pt_streq(got.unit, want->unit));
		check_row(cases[i].path, pt_streq(got.stable_unit, want->stable_unit));
		check_row(cases[i].path, pt_streq(got.container, want->container));
		check_row(cases[i].path, pt_streq(got.pod_uid, want->pod_uid));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_paths) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
