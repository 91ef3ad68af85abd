/* shadow RECORDING COMMAND...: single-steps an x86-64 program from its first instruction, noting
 * each call and return. At every new instruction it records two samples: one of event 0 with the
 * registers and a copy of the stack, and one of event 1 with the true callchain. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/table.h"
#include "perf/writer.h"

#define MAX_DEPTH 100
#define MAX_INSTRUCTION_BYTES 15
#define COPY_BYTES 16384
#define PAGE_BYTES 4096

/* It is in progress until the stack pointer rises above `slot`. */
struct call {
	uint64_t return_address, slot;
};

struct visit {
	uint64_t key[2]; /* The instruction, and the stack pointer there. */
	bool recorded;
};

struct mapping {
	uint64_t key, end;
};

static pid_t child;
static uint64_t now_ns;
static struct pt_writer *writer;
static struct call calls[MAX_DEPTH];
static size_t depth;
static PT_TABLE(struct visit) visits;
static PT_TABLE(struct mapping) mappings;

static uint64_t peek(uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, child, address, NULL);
}

static void record_mappings(uint64_t pc)
{
	char line[1024], path[1024], access[5];

	pt_for_each(mapping, &mappings)
		if (mapping->key <= pc && pc < mapping->end)
			return;

	snprintf(path, sizeof(path), "/proc/%d/maps", child);
	FILE *maps = fopen(path, "r");
	while (maps && fgets(line, sizeof(line), maps)) {
		struct pt_sideband record = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, child,
					      child, .time_ns = now_ns };
		struct pt_mmap *mmap = &record.mmap;
		uint64_t end;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %1023s",
			   &mmap->start, &end, access, &mmap->offset, &mmap->major, &mmap->minor,
			   &mmap->inode, path) != 8 ||
		    access[2] != 'x' || pt_table_get(&mappings, &mmap->start))
			continue;
		pt_table_put(&mappings, &mmap->start)->end = end;
		mmap->length = end - mmap->start;
		mmap->prot = PROT_READ | PROT_EXEC;
		mmap->path = path;
		pt_writer_sideband(writer, &record);
	}
	if (!maps || fclose(maps))
		err(1, "cannot read the mappings");
}

/* A page at a time, since the stack may end sooner. */
static struct pt_bytes copy_stack(uint64_t sp)
{
	static uint8_t copy[COPY_BYTES];
	struct iovec local = { copy, sizeof(copy) }, remote[COPY_BYTES / PAGE_BYTES];

	for (size_t i = 0; i < PT_COUNT(remote); i++) {
		remote[i] = (struct iovec){ (void *)sp, PAGE_BYTES - sp % PAGE_BYTES };
		sp += remote[i].iov_len;
	}

	ssize_t size = process_vm_readv(child, &local, 1, remote, PT_COUNT(remote), 0);
	if (size < 0)
		err(1, "cannot copy the stack");
	return (struct pt_bytes){ copy, size };
}

static void record_samples(const struct user_regs_struct *r)
{
	const uint64_t key[] = { r->rip, r->rsp };
	struct visit *visit = pt_table_put(&visits, (uint64_t(*)[2])key);
	if (visit->recorded)
		return;
	visit->recorded = true;

	const uint64_t values[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
				    r->rbp, r->rsp, r->rip, r->r8,  r->r9,  r->r10,
				    r->r11, r->r12, r->r13, r->r14, r->r15 };
	uint64_t chain[MAX_DEPTH + 2] = { PERF_CONTEXT_USER, r->rip };
	struct pt_sample sample = { .misc = PERF_RECORD_MISC_USER,
				    .pid = child,
				    .tid = child,
				    .ip = r->rip,
				    .time_ns = ++now_ns,
				    .callchain = { chain, depth + 2 },
				    .regs_user = { PERF_SAMPLE_REGS_ABI_64, values },
				    .stack = copy_stack(r->rsp) };

	for (size_t i = 0; i < depth; i++)
		chain[2 + i] = calls[depth - 1 - i].return_address;
	record_mappings(r->rip);
	pt_writer_sample(writer, 0, &sample);
	pt_writer_sample(writer, 1, &sample);
}

static void push(uint64_t return_address, uint64_t slot)
{
	if (depth == MAX_DEPTH)
		errx(1, "calls nest too deeply");
	calls[depth++] = (struct call){ return_address, slot };
}

static void follow(const struct user_regs_struct *before, const struct user_regs_struct *now,
		   bool signalled)
{
	if (signalled) { /* Neither frame is at a call, so undo the step back into one. */
		push(before->rip + 1, now->rsp + 8);
		push(peek(now->rsp) + 1, now->rsp);
	} else if (now->rsp == before->rsp - 8 &&
		   peek(now->rsp) - before->rip - 1 < MAX_INSTRUCTION_BYTES) {
		push(peek(now->rsp), now->rsp);
	}
	while (depth && now->rsp > calls[depth - 1].slot)
		depth--;
}

/* Returns the wait status. */
static int step_to_the_end(void)
{
	struct user_regs_struct before = { 0 }, now;
	int status, signal = 0;

	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		if (ptrace(PTRACE_GETREGS, child, NULL, &now) < 0)
			err(1, "cannot read the registers");
		follow(&before, &now, signal);
		record_samples(&now);
		before = now;
		signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		ptrace(PTRACE_SINGLESTEP, child, NULL, (void *)(intptr_t)signal);
	}
	return status;
}

int main(int argc, char **argv)
{
	const struct perf_event_attr common = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(common),
		.sample_period = 1,
		.sample_id_all = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME,
	};
	struct pt_writer_event events[] = { { "copy", common }, { "truth", common } };
	struct pt_error error = { "usage: shadow RECORDING COMMAND..." };

	events[0].attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	events[0].attr.sample_regs_user = 0xff01ff;
	events[0].attr.sample_stack_user = COPY_BYTES;
	events[1].attr.sample_type |= PERF_SAMPLE_CALLCHAIN;

	int fd = argc > 2 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
	if (fd < 0 ||
	    pt_writer_new(&(struct pt_writer_options){ fd, false, events, 2 }, &writer, &error) < 0)
		errx(1, "%s", error.message);

	cpu_set_t here = { 0 }; /* A step is cheapest when it wakes no other CPU. */
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);

	child = fork();
	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[2], argv + 2);
		_exit(127);
	}
	if (child < 0 || step_to_the_end() != 0 || pt_writer_finish(writer) < 0)
		errx(1, "cannot record %s", argv[2]);
	return 0;
}
