#include "softlbr/native.h"

#include <assert.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "softlbr/memory.h"

#define SLOT_BYTES 32
#define CODE_BYTES ((size_t)PT_NATIVE_SLOTS * SLOT_BYTES)

/* Snippets reach all of this by 32-bit displacements. Pages without access surround the scratch. */
enum {
	SCRATCH_AT = PT_PAGE_BYTES,
	CODE_AT = 3 * PT_PAGE_BYTES,
	AREA_BYTES = CODE_AT + CODE_BYTES,
};

/* x87, SSE, AVX and the three parts of AVX-512: not the protection keys, nor AMX. */
#define XSAVE_PARTS 0xe7
#define XSAVE_MXCSR_AT 24
#define TEXT(x) TEXT_(x)
#define TEXT_(x) #x

static const int fault_signals[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS };

struct pt_native {
	uint8_t *area;
	uint8_t *writable_code; /* A second view, so that no page is both written and run. */
	struct sigaction old_actions[PT_COUNT(fault_signals)];
	stack_t old_stack;
	uint8_t signal_stack[64 * PT_KIB]; /* A snippet's stack pointer is the target's. */
};

static struct pt_native *instance;

bool pt_native_enter(struct pt_cpu *cpu, const void *code);
bool pt_native_enter_vector(struct pt_cpu *cpu, const void *code, void *xsave, const void *initial);
extern const char pt_native_resume[], pt_native_fault[];

static_assert(offsetof(struct pt_cpu, flags) == 128, "the code below has this offset");

/* clang-format off */
__asm__(".pushsection .text\n"
	".macro pt_each_register action\n"
	"	.set .Lat, 0\n"
	"	.irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
	"		.if .Lat != 32 && .Lat != 56\n" /* The caller sees to %rsp and %rdi. */
	"			\\action \\reg\n"
	"		.endif\n"
	"		.set .Lat, .Lat + 8\n"
	"	.endr\n"
	".endm\n"
	".macro pt_load reg\n"
	"	mov .Lat(%rdi), %\\reg\n"
	".endm\n"
	".macro pt_store reg\n"
	"	mov %\\reg, .Lat(%rdi)\n"
	".endm\n"
	".lcomm pt_our_stack, 8\n"
	".lcomm pt_spare, 8\n"
	".globl pt_native_enter, pt_native_enter_vector, pt_native_resume, pt_native_fault\n"

	"pt_native_enter:\n"
	"	.irp reg, rbx, rbp, r12, r13, r14, r15, rdi\n"
	"		push %\\reg\n"
	"	.endr\n"
	"	mov %rsp, pt_our_stack(%rip)\n"
	"	mov %rsi, pt_spare(%rip)\n"
	"	pushq 128(%rdi)\n"
	"	popfq\n"
	"	pt_each_register pt_load\n"
	"	mov 32(%rdi), %rsp\n"
	"	mov 56(%rdi), %rdi\n"
	"	jmp *pt_spare(%rip)\n"

	"pt_native_resume:\n"
	"	mov %rsp, pt_spare(%rip)\n"
	"	mov pt_our_stack(%rip), %rsp\n"
	"	push %rdi\n"
	"	mov 8(%rsp), %rdi\n"
	"	popq 56(%rdi)\n"
	"	pt_each_register pt_store\n"
	"	mov pt_spare(%rip), %rax\n"
	"	mov %rax, 32(%rdi)\n"
	"	pushfq\n"
	"	popq 128(%rdi)\n"
	"	mov $1, %eax\n"
	"1:	cld\n"
	"	.irp reg, rdi, r15, r14, r13, r12, rbp, rbx\n"
	"		pop %\\reg\n"
	"	.endr\n"
	"	ret\n"

	"pt_native_fault:\n"
	"	mov pt_our_stack(%rip), %rsp\n"
	"	xor %eax, %eax\n"
	"	jmp 1b\n"

	"pt_native_enter_vector:\n"
	"	push %rcx\n"
	"	push %rdx\n"
	"	mov %rdx, %rcx\n"
	"	mov $" TEXT(XSAVE_PARTS) ", %eax\n"
	"	xor %edx, %edx\n"
	"	xrstor64 (%rcx)\n"
	"	call pt_native_enter\n"
	"	mov %eax, %esi\n"
	"	mov $" TEXT(XSAVE_PARTS) ", %eax\n"
	"	xor %edx, %edx\n"
	"	pop %rcx\n"
	"	xsave64 (%rcx)\n"
	"	pop %rcx\n"
	"	xrstor64 (%rcx)\n"
	"	mov %esi, %eax\n"
	"	ret\n"
	".popsection");
/* clang-format on */

static void on_fault(int number, siginfo_t *info, void *context)
{
	greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	if ((uintptr_t)*ip - (uintptr_t)(instance->area + CODE_AT) < CODE_BYTES) {
		*ip = (greg_t)pt_native_fault;
		return;
	}
	/* Not a snippet's fault, so it takes its usual course. */
	for (size_t i = 0; i < PT_COUNT(fault_signals); i++)
		sigaction(fault_signals[i], &instance->old_actions[i], NULL);
	if (info->si_code <= 0)
		raise(number);
}

static void *map(void *address, size_t size, int prot, int flags, int fd)
{
	void *mapped = mmap(address, size, prot, flags, fd, 0);
	return mapped == MAP_FAILED ? NULL : mapped;
}

static int map_area(struct pt_native *native)
{
	PT_AUTO_FD fd = memfd_create("snippets", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, CODE_BYTES) < 0)
		return pt_errno();

	native->area = map(NULL, AREA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	native->writable_code = map(NULL, CODE_BYTES, PROT_WRITE, MAP_SHARED, fd);
	if (!native->area || !native->writable_code ||
	    !map(native->area + CODE_AT, CODE_BYTES, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED,
		 fd) ||
	    mprotect(native->area + SCRATCH_AT, PT_PAGE_BYTES, PROT_READ | PROT_WRITE) < 0)
		return pt_errno();
	return 0;
}

int pt_native_new(struct pt_native **ret, struct pt_error *err)
{
	const struct sigaction action = { .sa_sigaction = on_fault,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };

	if (!__builtin_cpu_supports("avx"))
		return pt_fail(err, -ENOTSUP, "this CPU lacks AVX, whose state saving is needed");

	struct pt_native *native = calloc(1, sizeof(*native));
	if (!native)
		return pt_fail_memory(err);

	int r = map_area(native);
	if (r < 0) {
		pt_error_set(err, "cannot map memory for the emulator: %m");
		pt_native_free(native);
		return r;
	}
	*ret = instance = native;
	for (size_t i = 0; i < PT_COUNT(fault_signals); i++)
		sigaction(fault_signals[i], &action, &native->old_actions[i]);
	return 0;
}

void pt_native_free(struct pt_native *native)
{
	if (!native)
		return;
	if (native == instance) {
		for (size_t i = 0; i < PT_COUNT(fault_signals); i++)
			sigaction(fault_signals[i], &native->old_actions[i], NULL);
		instance = NULL;
	}
	if (native->area)
		munmap(native->area, AREA_BYTES);
	if (native->writable_code)
		munmap(native->writable_code, CODE_BYTES);
	free(native);
}

uint8_t *pt_native_scratch(struct pt_native *native)
{
	return native->area + SCRATCH_AT;
}

void pt_native_install(struct pt_native *native, size_t slot, const struct pt_snippet *snippet)
{
	static const uint8_t jump_through_next_word[6] = { 0xff, 0x25 };
	const void *resume = pt_native_resume;
	uint8_t *code = native->writable_code + slot * SLOT_BYTES;
	int32_t to_scratch = SCRATCH_AT - (int32_t)(CODE_AT + slot * SLOT_BYTES + snippet->length);

	static_assert(PT_INSTRUCTION_MAX_BYTES + 6 + sizeof(resume) <= SLOT_BYTES, "a slot's room");
	memcpy(code, snippet->bytes, snippet->length);
	if (snippet->displacement_at)
		memcpy(code + snippet->displacement_at, &to_scratch, sizeof(to_scratch));
	code = mempcpy(code + snippet->length, jump_through_next_word, 6);
	memcpy(code, &resume, sizeof(resume));
}

void pt_native_begin(struct pt_native *native, struct pt_cpu *cpu)
{
	const stack_t stack = { .ss_sp = native->signal_stack,
				.ss_size = sizeof(native->signal_stack) };

	sigaltstack(&stack, &native->old_stack);
	cpu->flags &= PT_FLAG_CARRY | PT_FLAG_PARITY | PT_FLAG_ADJUST | PT_FLAG_ZERO |
		      PT_FLAG_SIGN | PT_FLAG_DIRECTION | PT_FLAG_OVERFLOW;
	cpu->xsave[PT_XSAVE_HEADER_AT] &= XSAVE_PARTS;
	memset(&cpu->xsave[PT_XSAVE_HEADER_AT + 1], 0, 63);
}

void pt_native_end(struct pt_native *native)
{
	sigaltstack(&native->old_stack, NULL);
}

bool pt_native_run(struct pt_native *native, size_t slot, bool vector, struct pt_cpu *cpu)
{
	/* Resets every part, and masks all floating-point exceptions, as our own code expects. */
	static const alignas(64)
		uint8_t initial[sizeof(cpu->xsave)] = { [XSAVE_MXCSR_AT] = 0x80, 0x1f };
	const void *code = native->area + CODE_AT + slot * SLOT_BYTES;

	return vector ? pt_native_enter_vector(cpu, code, cpu->xsave, initial)
		      : pt_native_enter(cpu, code);
}
