/* Loads a BPF program named count_down, attaches it to nothing, and test-runs it for ever. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 2000 },
		{ .code = BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = BPF_REG_0, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE | BPF_K, .dst_reg = BPF_REG_0, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load = { .prog_name = "count_down" }, run;
	static char packet[64];

	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = sizeof(program) / sizeof(program[0]);
	load.insns = (uintptr_t)program;
	load.license = (uintptr_t) "MIT";

	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	while ((int)run.test.prog_fd >= 0)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
			break;
	err(1, "bpf");
}
