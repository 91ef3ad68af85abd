#include "source/mapped.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static _Thread_local struct pt_mapped *volatile being_read;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	struct pt_mapped *mapped = being_read;

	if (mapped && info->si_code == BUS_ADRERR &&
	    (uintptr_t)info->si_addr - (uintptr_t)mapped->data < mapped->size &&
	    mmap(mapped->data, mapped->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0) != MAP_FAILED) {
		mapped->faulted = true;
		return;
	}
	signal(number, SIG_DFL);
	raise(number);
}

int pt_mapped_open(struct pt_mapped *mapped, int fd)
{
	const struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	PT_AUTO_FD copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct stat status;

	if (copy < 0 || fstat(copy, &status) < 0 || sigaction(SIGBUS, &action, NULL) < 0)
		return pt_errno();

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, copy, 0);
	if (data == MAP_FAILED)
		return pt_errno();
	*mapped = (struct pt_mapped){ data, status.st_size, PT_MOVE_FD(copy) };
	return 0;
}

void pt_mapped_clear(struct pt_mapped *mapped)
{
	if (!mapped->data)
		return;
	munmap(PT_MOVE(mapped->data), mapped->size);
	close(mapped->fd);
}

void pt_mapped_enter(struct pt_mapped *mapped)
{
	being_read = mapped;
}

bool pt_mapped_leave(struct pt_mapped *mapped)
{
	struct stat status;

	being_read = NULL;
	/* The rest of the page in which the file now ends is zeroes without a fault. */
	return !mapped->faulted && fstat(mapped->fd, &status) == 0 &&
	       (uint64_t)status.st_size >= mapped->size;
}
