/* Branch stacks by single-stepping: slow, and true whatever the emulator does.
 *
 *   stepper compare RUNS DEPTH PID      prints how many emulated runs equal the real ones
 *   stepper record FILE STACKS PID...   writes that many 32-deep stacks of each process,
 *                                       which runs only in its turn */
#include <Zydis/Zydis.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "softlbr/output.h"
#include "softlbr/stop.h"

#define LBR_DEPTH 32

struct session {
	pid_t pid;
	struct pt_maps maps;
	struct user_regs_struct regs;
	struct pt_emulator *emulator;
	struct pt_output *output;
	size_t depth, stacks;
	size_t equal, full, branches;
};

static struct pt_error failure;

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", *failure.message ? failure.message : strerror(-result));
}

static void step(struct session *session)
{
	int status;

	if (ptrace(PTRACE_SINGLESTEP, session->pid, NULL, NULL) < 0 ||
	    waitpid(session->pid, &status, __WALL) < 0 || WSTOPSIG(status) != SIGTRAP ||
	    ptrace(PTRACE_GETREGS, session->pid, NULL, &session->regs) < 0)
		errx(EXIT_FAILURE, "the process did not make its step");
}

static struct pt_branch step_to_branch(struct session *session)
{
	ZydisDecodedInstruction info;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (;;) {
		uint64_t from = session->regs.rip;
		long code[] = { ptrace(PTRACE_PEEKTEXT, session->pid, from, NULL),
				ptrace(PTRACE_PEEKTEXT, session->pid, from + 8, NULL) };

		step(session);
		if (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, sizeof(code),
							       &info)) &&
		    info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
		    (info.meta.category != ZYDIS_CATEGORY_COND_BR ||
		     session->regs.rip != from + info.length))
			return (struct pt_branch){ from, session->regs.rip };
	}
}

static bool registers_agree(const struct user_regs_struct *regs, const struct pt_cpu *cpu)
{
	const uint64_t gpr[] = { regs->rax, regs->rcx, regs->rdx, regs->rbx, regs->rsp, regs->rbp,
				 regs->rsi, regs->rdi, regs->r8,  regs->r9,  regs->r10, regs->r11,
				 regs->r12, regs->r13, regs->r14, regs->r15 };

	return memcmp(gpr, cpu->gpr, sizeof(gpr)) == 0;
}

static void prepare(struct session *session)
{
	pt_maps_clear(&session->maps);
	check(pt_maps_read(&session->maps, session->pid));
	ptrace(PTRACE_GETREGS, session->pid, NULL, &session->regs);
}

static void compare_run(void *session_ptr, struct pt_cpu *cpu)
{
	struct session *session = session_ptr;
	struct pt_run run;

	prepare(session);

	const struct pt_pager pager = pt_maps_pager(&session->maps);
	pt_emulator_run(session->emulator, cpu, &pager, session->depth, &run);
	for (size_t i = run.count; i--;) {
		struct pt_branch real = step_to_branch(session);

		if (real.from != run.branches[i].from || real.to != run.branches[i].to) {
			warnx("%" PRIx64 "->%" PRIx64 " was taken, not %" PRIx64 "->%" PRIx64,
			      real.from, real.to, run.branches[i].from, run.branches[i].to);
			return;
		}
	}
	session->branches += run.count;
	session->full += run.end == PT_RUN_FULL;
	session->equal += run.end != PT_RUN_FULL || registers_agree(&session->regs, cpu);
}

static void record_stacks(void *session_ptr, struct pt_cpu *cpu)
{
	struct session *session = session_ptr;
	struct pt_branch branches[LBR_DEPTH];
	struct pt_run run = { .branches = branches, .count = LBR_DEPTH };
	struct pt_tick tick = { .pid = session->pid, .tid = session->pid };

	prepare(session);
	pt_output_thread(session->output, tick.pid, tick.tid, true, pt_now_ns());
	pt_for_each(region, &session->maps.regions)
		if (region->map.prot & PROT_EXEC)
			pt_output_code(session->output, tick.pid, &session->maps, &region->map,
				       pt_now_ns());

	for (size_t stack = 0; stack < session->stacks; stack++) {
		run.start = session->regs.rip;
		for (size_t i = LBR_DEPTH; i--;)
			branches[i] = step_to_branch(session);
		tick.time_ns = pt_now_ns();
		check(pt_output_run(session->output, &tick, 1, &run, &failure));
	}
}

static void stop_once(struct session *session, pt_stop_visitor *visit)
{
	uint64_t deadline_ns = pt_now_ns() + 60 * PT_NS_PER_S;
	struct pt_stop stop;

	do {
		if (pt_now_ns() > deadline_ns)
			errx(EXIT_FAILURE, "the process does not run");
		check(pt_stop_visit(session->pid, visit, session, &stop, &failure));
	} while (stop.result != PT_STOP_DONE);
}

static void compare(struct session *session, size_t runs)
{
	check(pt_emulator_new(&session->emulator, &failure));
	for (size_t i = 0; i < runs; i++) {
		stop_once(session, compare_run);
		usleep(1000); /* So that the next run is of other code. */
	}
	printf("{\"equal\": %zu, \"full\": %zu, \"branches\": %zu}\n", session->equal,
	       session->full, session->branches);
	pt_emulator_free(session->emulator);
}

static void record(struct session *session, const char *path, char **pids)
{
	check(pt_output_new(path, false, LBR_DEPTH, &session->output, &failure));
	for (; *pids; pids++) {
		session->pid = strtol(*pids, NULL, 10);
		kill(session->pid, SIGCONT);
		stop_once(session, record_stacks);
		kill(session->pid, SIGSTOP);
	}
	check(pt_output_finish(session->output, &failure));
	pt_output_free(session->output);
}

int main(int argc, char **argv)
{
	struct session session = {};
	sigset_t child;

	if (argc < 5)
		errx(2, "usage: stepper compare RUNS DEPTH PID | record FILE STACKS PID...");
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);

	if (pt_streq(argv[1], "compare")) {
		session.depth = strtoul(argv[3], NULL, 10);
		session.pid = strtol(argv[4], NULL, 10);
		compare(&session, strtoul(argv[2], NULL, 10));
	} else {
		session.stacks = strtoul(argv[3], NULL, 10);
		record(&session, argv[2], argv + 4);
	}
	pt_maps_clear(&session.maps);
	return 0;
}
