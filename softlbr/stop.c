#include "softlbr/stop.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "perf/ring.h"
#include "perf/sys.h"
#include "softlbr/memory.h"

#define TRIGGER_PERIOD_NS (50 * PT_NS_PER_US)
#define PATIENCE_NS (20 * PT_NS_PER_MS)
#define MAX_WAITS 25
#define MAX_RELEASE_NS (50 * PT_NS_PER_US)

#define USER_CODE_SEGMENT_64 0x33
#define ERESTARTNOHAND 514 /* The kernel's own: restart, unless a handler runs. */
#define SIGSETXID 33
#define MIN_QUEUE_ROOM 64

struct attempt {
	pid_t tid;
	struct pt_status status;
	int signal, trigger;
	struct pt_ring ring; /* Receives the time at which the trigger fires. */
	pt_stop_visitor *visit;
	void *context;
	struct pt_stop stop;
};

/* Reading needs the same permission as tracing, and disturbs nothing. */
static bool may_trace(pid_t tid)
{
	char byte;
	struct iovec local = { &byte, 1 }, nowhere = { NULL, 1 };

	return process_vm_readv(tid, &local, 1, &nowhere, 1, 0) >= 0 || errno != EPERM;
}

int pt_stop_check(uint32_t pid, struct pt_error *err)
{
	struct pt_status status;

	if (pt_status_read(pid, &status) < 0)
		return pt_fail(err, -ESRCH, "there is no process %u", pid);
	if (status.pid != pid)
		return pt_fail(err, -EINVAL, "%u is a thread; give its process, %" PRIu64, pid,
			       status.pid);
	if (status.tracer)
		return pt_fail(err, -EBUSY,
			       "process %u is already traced by %" PRIu64
			       "; detach that debugger or tracer first",
			       pid, status.tracer);
	if (!may_trace(pid))
		return pt_fail(err, -EPERM,
			       "process %u is not yours to trace; run as root, or as "
			       "its user with kernel.yama.ptrace_scope at 0",
			       pid);
	return 0;
}

/* During that call, the signals that it waits for are listed as not blocked. */
static bool waits_for_signals(uint32_t tid)
{
	PT_SCOPED(pt_buf) call = {};

	return pt_thread_file_read(tid, "syscall", &call) == 0 &&
	       strtol(pt_buf_text(&call), NULL, 10) == SYS_rt_sigtimedwait;
}

/* One that does no harm should it arrive after all, because we were killed. Or 0. */
static int choose_signal(uint32_t tid, const struct pt_status *status)
{
	/* In a program with threads, the C library keeps this one to itself, and its handler
	 * ignores any that it did not send. On a full queue the kernel would send SIGIO instead. */
	if (status->caught & ~status->blocked & pt_signal_bit(SIGSETXID) &&
	    status->queue_room >= MIN_QUEUE_ROOM)
		return SIGSETXID;
	if (waits_for_signals(tid))
		return 0;
	return pt_status_discards(status, SIGURG)     ? SIGURG
	       : pt_status_discards(status, SIGWINCH) ? SIGWINCH
						      : 0;
}

/* A timer that is to signal the thread once, and only from user mode: so it interrupts no call. */
static int open_trigger(pid_t tid)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = TRIGGER_PERIOD_NS,
		.sample_type = PERF_SAMPLE_TIME,
		.disabled = true,
		.exclude_kernel = true,
		.remove_on_exec = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};

	return pt_sys_event_open(&attr, tid, -1, PERF_FLAG_FD_CLOEXEC);
}

static int aim_trigger(struct attempt *attempt)
{
	const struct f_owner_ex owner = { F_OWNER_TID, attempt->tid };
	int fd = attempt->trigger;

	if (fcntl(fd, F_SETOWN_EX, &owner) < 0 || fcntl(fd, F_SETSIG, attempt->signal) < 0 ||
	    fcntl(fd, F_SETFL, O_ASYNC) < 0)
		return pt_errno();
	return pt_ring_map(&attempt->ring, fd, PT_PAGE_BYTES);
}

static uint64_t trigger_time_or(const struct attempt *attempt, uint64_t otherwise)
{
	const struct perf_event_header *first = (const void *)attempt->ring.data;

	return pt_ring_head(&attempt->ring) && first->type == PERF_RECORD_SAMPLE
		       ? *(const uint64_t *)(first + 1)
		       : otherwise;
}

static bool is_ours(const struct attempt *attempt, const siginfo_t *info)
{
	return info->si_signo == attempt->signal && info->si_code == POLL_HUP &&
	       info->si_fd == attempt->trigger;
}

static bool ours_is_queued(const struct attempt *attempt)
{
	siginfo_t queue[32];
	struct __ptrace_peeksiginfo_args range = { .nr = PT_COUNT(queue) };
	long count = ptrace(PTRACE_PEEKSIGINFO, attempt->tid, &range, queue);

	for (long i = 0; i < count; i++)
		if (is_ours(attempt, &queue[i]))
			return true;
	return false;
}

/* Returns the stop's status, 0 if there is none yet, or -1 if the thread is gone. With WNOWAIT the
 * thread keeps the signal that it stopped for, and takes it even if we die. */
static int poll_stop(pid_t tid, int flags)
{
	siginfo_t info = {};

	if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | __WALL | flags) < 0)
		return -1;
	return !info.si_pid ? 0 : info.si_code == CLD_TRAPPED ? info.si_status : -1;
}

static int await_stop(pid_t tid)
{
	uint64_t deadline_ns = pt_now_ns() + PATIENCE_NS;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (;;) {
		int status = poll_stop(tid, WNOWAIT);
		uint64_t now_ns = pt_now_ns();

		if (status || now_ns >= deadline_ns)
			return status;
		sigtimedwait(&child, NULL, &(struct timespec){ .tv_nsec = deadline_ns - now_ns });
	}
}

static bool is_about_to_stop(pid_t tid)
{
	struct pt_status status;

	return (pt_status_read(tid, &status) == 0 && status.pending & ~status.blocked) ||
	       poll_stop(tid, WNOWAIT) > 0;
}

/* A traced thread is woken even by signals that it ignores. Most calls then restart by themselves;
 * the rest, such as epoll_wait, are made to. A handler still gets the EINTR that is its due. */
static void restart_call(pid_t tid)
{
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &regs) == 0 && (int64_t)regs.rax == -EINTR &&
	    (int64_t)regs.orig_rax >= 0 && regs.orig_rax != SYS_close)
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
		       -(long)ERESTARTNOHAND);
}

static enum pt_stop_result visit(struct attempt *attempt)
{
	struct user_regs_struct regs;
	struct pt_cpu cpu;
	struct iovec xsave = { cpu.xsave, sizeof(cpu.xsave) };

	if (ptrace(PTRACE_GETREGS, attempt->tid, NULL, &regs) < 0 ||
	    ptrace(PTRACE_GETREGSET, attempt->tid, NT_X86_XSTATE, &xsave) < 0)
		return PT_STOP_MISSED;
	if (regs.cs != USER_CODE_SEGMENT_64)
		return PT_STOP_NOT_64_BIT;
	if ((int64_t)regs.orig_rax >= 0) { /* It had our signal blocked until this call. */
		restart_call(attempt->tid);
		return PT_STOP_MISSED;
	}

	const uint64_t gpr[] = { regs.rax, regs.rcx, regs.rdx, regs.rbx, regs.rsp, regs.rbp,
				 regs.rsi, regs.rdi, regs.r8,  regs.r9,	 regs.r10, regs.r11,
				 regs.r12, regs.r13, regs.r14, regs.r15 };
	memcpy(cpu.gpr, gpr, sizeof(cpu.gpr));
	cpu.flags = regs.eflags;
	cpu.ip = regs.rip;
	cpu.fs_base = regs.fs_base;
	cpu.gs_base = regs.gs_base;
	attempt->visit(attempt->context, &cpu);
	return PT_STOP_DONE;
}

/* The thread may take our CPU as it wakes; what passes then is no part of its stop. */
static void release(struct attempt *attempt, int request, long signal)
{
	uint64_t before_ns = pt_now_ns();

	ptrace(request, attempt->tid, NULL, signal);
	attempt->stop.held_ns +=
		before_ns - attempt->stop.time_ns + pt_min(pt_now_ns() - before_ns, MAX_RELEASE_NS);
}

/* Returns whether the thread is still traced. */
static bool handle_stop(struct attempt *attempt, int status)
{
	bool is_signal = status >> 8 != PTRACE_EVENT_STOP;
	int number = status & 0xff;
	siginfo_t info = {};

	attempt->stop.time_ns = pt_now_ns();
	ptrace(PTRACE_GETSIGINFO, attempt->tid, NULL, &info);
	if (is_signal && is_ours(attempt, &info)) {
		attempt->stop.time_ns = trigger_time_or(attempt, attempt->stop.time_ns);
		waitid(P_PID, attempt->tid, &info, WSTOPPED | WNOHANG | __WALL); /* Drops it. */
		attempt->stop.result = visit(attempt);
		release(attempt, PTRACE_DETACH, 0);
		return false;
	}

	bool ignored = is_signal && pt_status_discards(&attempt->status, number);

	/* SIGCONT also wakes a traced thread just to tell the tracer, which shows as SIGTRAP. */
	if (ignored || (!is_signal && number == SIGTRAP))
		restart_call(attempt->tid);
	if (ignored && info.si_code != SI_TKILL && number != SIGPIPE && number != SIGCONT)
		attempt->stop.stray_signal = true;
	pt_sys_event_ioctl(attempt->trigger, PERF_EVENT_IOC_DISABLE, 0);

	bool stay = is_signal && ours_is_queued(attempt);
	release(attempt, stay ? PTRACE_CONT : PTRACE_DETACH, is_signal ? number : 0);
	return stay;
}

/* PTRACE_DETACH needs a stopped thread, and stopping one that sleeps would cut its call short.
 * But a tracer that exits lets go of any thread, so each attempt has a thread of its own. */
static void *trace(void *attempt_ptr)
{
	struct attempt *attempt = attempt_ptr;

	/* Where we may: a stopped thread must not wait for us to get a CPU. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	if (ptrace(PTRACE_SEIZE, attempt->tid, NULL, NULL) < 0)
		return NULL;
	pt_sys_event_ioctl(attempt->trigger, PERF_EVENT_IOC_REFRESH, 1);

	for (int waits = 0; waits < MAX_WAITS; waits++) {
		int status = await_stop(attempt->tid);

		if (status < 0 || (status > 0 && !handle_stop(attempt, status)))
			break;
		if (status == 0) {
			pt_sys_event_ioctl(attempt->trigger, PERF_EVENT_IOC_DISABLE, 0);
			if (!is_about_to_stop(attempt->tid))
				break;
		}
	}
	return NULL;
}

/* Were job control to stop us meanwhile, the target would stay stopped as long. */
static int trace_undisturbed(struct attempt *attempt)
{
	sigset_t stops, old;
	pthread_t tracer;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &stops, &old);

	int r = -pthread_create(&tracer, NULL, trace, attempt);
	if (r == 0)
		pthread_join(tracer, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return r;
}

/* An exec removes the trigger and resets the handlers. So the trigger comes first: the other way
 * round, it could send a signal that has become fatal. */
static int make_attempt(struct attempt *attempt)
{
	const struct pt_status *status = &attempt->status;

	attempt->trigger = open_trigger(attempt->tid);
	if (attempt->trigger < 0)
		return attempt->trigger;
	if (pt_status_read(attempt->tid, &attempt->status) < 0 || status->halted)
		return 0;

	attempt->signal = choose_signal(attempt->tid, status);
	if (!status->tracer && attempt->signal)
		return aim_trigger(attempt) ?: trace_undisturbed(attempt);
	attempt->stop.result = status->tracer ? PT_STOP_TRACED : PT_STOP_NO_SIGNAL;
	return 0;
}

int pt_stop_visit(uint32_t tid, pt_stop_visitor *visitor, void *context, struct pt_stop *ret,
		  struct pt_error *err)
{
	struct attempt attempt = {
		.tid = tid,
		.trigger = -1,
		.visit = visitor,
		.context = context,
		.stop.result = may_trace(tid) ? PT_STOP_MISSED : PT_STOP_DENIED,
	};
	int r = attempt.stop.result == PT_STOP_DENIED ? 0 : make_attempt(&attempt);

	pt_ring_clear(&attempt.ring);
	pt_close(&attempt.trigger);
	*ret = attempt.stop;

	/* The thread may have ended meanwhile, or taken on privileges. */
	if (r < 0 && r != -ESRCH && r != -EACCES && r != -ENODEV)
		return pt_fail(err, r, "cannot set a timer on thread %u: %s%s", tid, strerror(-r),
			       r == -EINVAL ? "; this needs Linux 5.13 or later" : "");
	return 0;
}
