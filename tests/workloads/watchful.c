/* Threads that block, signal, fork and exec, and that would notice being disturbed. Each prints a
 * line a round, which is always the same unless something is amiss. It ends with its input.
 * Given an argument, it also showers one thread with a signal that it ignores. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURNS 20
#define BULK_BYTES (256 * 1024)

#define expect(condition) ((condition) ? (void)0 : (void)printf("NOT %s: %m\n", #condition))

static int chat[2], bulk[2], poller;
static bool shower;
static pthread_t answerer, counter;
static atomic_int counted;
static _Thread_local uint64_t table[64];

/* About 100 microseconds of integers, floating point and memory. */
static uint64_t work(uint64_t hash)
{
	double real = 1;

	memset(table, 0, sizeof(table));
	for (int i = 0; i < 20000; i++) {
		hash = (hash ^ table[hash >> 58]++) * 0x9e3779b97f4a7c15 + 1;
		if (hash & 256)
			real = real * 0.999 + (double)(hash & 15);
	}
	sched_yield(); /* A stop has to wait for its thread's next turn on a CPU. */
	return hash + (uint64_t)real;
}

static uint64_t ask(uint64_t hash)
{
	hash = work(hash);
	if (shower && hash % 4 == 0)
		pthread_kill(answerer, SIGUSR2);
	expect(send(chat[0], &hash, 8, 0) == 8);
	expect(recv(chat[0], &hash, 8, 0) == 8);
	return hash;
}

static uint64_t answer(uint64_t hash)
{
	struct epoll_event event;

	expect(epoll_wait(poller, &event, 1, -1) == 1);
	expect(recv(chat[1], &hash, 8, 0) == 8);
	hash = work(hash);
	expect(send(chat[1], &hash, 8, 0) == 8);
	return hash;
}

static uint64_t pour(uint64_t hash)
{
	static char bytes[BULK_BYTES];

	memset(bytes, (int)hash, sizeof(bytes));
	expect(send(bulk[0], bytes, sizeof(bytes), 0) == sizeof(bytes));
	return work(hash);
}

static uint64_t drink(uint64_t hash)
{
	static char bytes[BULK_BYTES];

	expect(recv(bulk[1], bytes, sizeof(bytes), MSG_WAITALL) == sizeof(bytes));
	return work(hash + bytes[hash % sizeof(bytes)]);
}

static void on_number(int number, siginfo_t *info, void *context)
{
	static const char complaint[] = "NOT in order\n";

	if (info->si_value.sival_int != counted++)
		_exit(write(STDOUT_FILENO, complaint, sizeof(complaint) - 1) > 0);
}

static uint64_t count(uint64_t hash)
{
	usleep(100);
	return work(hash);
}

static uint64_t number(uint64_t hash)
{
	static int sent;

	for (int i = 0; i < 3; i++)
		expect(!pthread_sigqueue(counter, SIGRTMIN, (union sigval){ .sival_int = sent++ }));
	hash = work(hash);
	while (counted != sent)
		expect(poll(NULL, 0, 1) == 0);
	return hash;
}

static uint64_t hide(uint64_t hash)
{
	const struct timespec moment = { .tv_nsec = 200000 };
	sigset_t signals;

	sigfillset(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	hash = work(hash);
	sigdelset(&signals, SIGCHLD);
	expect(sigtimedwait(&signals, NULL, &moment) < 0 && errno == EAGAIN);
	return hash;
}

static uint64_t spawn(uint64_t hash)
{
	pid_t child = fork();
	int status = 0;

	if (child == 0) {
		execl("/proc/self/exe", "child", NULL);
		_exit(1);
	}
	for (int i = 0; i < 5; i++)
		hash = work(hash);
	expect(waitpid(child, &status, 0) == child && WIFEXITED(status));
	return hash + status;
}

static struct role {
	const char *name;
	uint64_t (*turn)(uint64_t hash);
	pthread_t *thread;
} roles[] = {
	{ "answer", answer, &answerer },
	{ "count", count, &counter },
	{ "ask", ask },
	{ "pour", pour },
	{ "drink", drink },
	{ "number", number },
	{ "hide", hide },
	{ "spawn", spawn },
};

static void *play(void *role_ptr)
{
	const struct role *role = role_ptr;

	for (;;) {
		uint64_t hash = 1;

		for (int turn = 0; turn < TURNS; turn++)
			hash = role->turn(hash);
		printf("%s %016llx\n", role->name, (unsigned long long)hash);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	const struct sigaction action = { .sa_sigaction = on_number, .sa_flags = SA_SIGINFO };
	const struct timeval long_time = { .tv_sec = 1000 }; /* With one, recv does not restart. */
	struct epoll_event readable = { .events = EPOLLIN };
	uint64_t hash = 1;
	pthread_t thread;
	char byte;

	if (strcmp(argv[0], "child") == 0) {
		for (int i = 0; i < 8; i++)
			hash = work(hash);
		return (int)(hash & 127);
	}

	shower = argc > 1;
	setlinebuf(stdout);
	signal(SIGUSR2, SIG_IGN);
	sigaction(SIGRTMIN, &action, NULL);
	poller = epoll_create1(0);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, chat) ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, bulk) ||
	    setsockopt(chat[0], SOL_SOCKET, SO_RCVTIMEO, &long_time, sizeof(long_time)) ||
	    epoll_ctl(poller, EPOLL_CTL_ADD, chat[1], &readable))
		err(1, "cannot set up");
	for (size_t i = 0; i < sizeof(roles) / sizeof(*roles); i++)
		pthread_create(roles[i].thread ?: &thread, NULL, play, &roles[i]);
	expect(read(STDIN_FILENO, &byte, 1) == 0);
	_exit(0);
}
