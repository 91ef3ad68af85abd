/* The one process with capabilities. It distrusts its parent: what to open comes from the command
 * line and the config file, and a request can only pick among that. */
#include "privsep/opener.h"

#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/spawn.h"
#include "event/open.h"
#include "opener/files.h"
#include "opener/opener.h"
#include "opener/protocol.h"
#include "privsep/opener_scan.h"

#define SOCKET(service) (PT_SPAWN_FIRST_FD + (service))

/* A config, and the plans of those of its events that have been asked for. */
struct edition {
	struct pt_config *config;
	struct pt_plan *plans[PT_MAX_EVENTS];
};

struct events {
	struct pt_config_origin origin;
	pid_t target;
	struct edition current, draft;
};

/* Answers one request, perhaps with a descriptor, which is closed once it is sent. */
typedef int handler(void *context, const struct pt_opener_request *request, struct pt_opened *ret,
		    struct pt_error *err);

static void serve(int sock, handler *handle, void *context)
{
	struct pt_opener_request request;

	while (pt_message_receive(sock, &request, sizeof(request), NULL, 0) == sizeof(request)) {
		struct pt_opened answer = { .fd = -1 };
		struct pt_opener_reply reply = { 0 };

		reply.result = handle(context, &request, &answer, &reply.error);
		reply.event = answer.event;
		int r = pt_message_send(sock, &reply, sizeof(reply), &answer.fd, answer.fd >= 0);
		pt_close(&answer.fd);
		/* The user's other programs can use up the descriptors that may be in flight. */
		if (r == -ETOOMANYREFS) {
			reply.result = pt_fail(&reply.error, r,
					       "too many descriptors are in flight; raise "
					       "LimitNOFILE= or ulimit -n");
			r = pt_message_send(sock, &reply, sizeof(reply), NULL, 0);
		}
		if (r < 0)
			break;
	}
	shutdown(sock, SHUT_RDWR);
}

static int make_file(const void *data, size_t size, int *ret, struct pt_error *err)
{
	PT_AUTO_FD fd = memfd_create(PT_OPENER_PROGRAM, MFD_CLOEXEC);

	int r = fd < 0 ? pt_errno() : pt_write_all(fd, data, size);
	if (r < 0)
		return pt_fail(err, r, "cannot make a file in memory: %s", strerror(-r));
	lseek(fd, 0, SEEK_SET);
	*ret = PT_MOVE_FD(fd);
	return 0;
}

static void edition_clear(struct edition *edition)
{
	for (size_t i = 0; i < PT_MAX_EVENTS; i++)
		pt_plan_free(PT_MOVE(edition->plans[i]));
	free(PT_MOVE(edition->config));
}

static int load(struct events *events, int *ret, struct pt_error *err)
{
	struct edition *draft = &events->draft;

	edition_clear(draft);
	int r = pt_config_load(&events->origin, &draft->config, err);
	if (r == 0)
		r = make_file(draft->config, pt_config_bytes(draft->config->n_events), ret, err);
	if (r < 0)
		edition_clear(draft);
	return r;
}

/* An event that stayed open keeps its plan, so a CPU that comes later gets the same request. */
static void commit(struct edition *current, struct edition *draft)
{
	for (size_t i = 0; current->config && i < draft->config->n_events; i++)
		for (size_t j = 0; !draft->plans[i] && j < current->config->n_events; j++)
			if (pt_same_spec(&draft->config->events[i], &current->config->events[j]))
				draft->plans[i] = PT_MOVE(current->plans[j]);
	edition_clear(current);
	*current = *draft;
	*draft = (struct edition){ 0 };
}

static int open_event(struct events *events, size_t index, unsigned cpu, struct pt_opened *ret,
		      struct pt_error *err)
{
	struct edition *edition = events->draft.config ? &events->draft : &events->current;

	if (!edition->config || index >= edition->config->n_events)
		return pt_fail(err, -EPROTO, "the config has no event number %zu", index);
	if (!edition->plans[index] && pt_plan_new(&edition->config->events[index], events->target,
						  &edition->plans[index]) < 0)
		return pt_fail_memory(err);
	return pt_plan_open(edition->plans[index], cpu, ret, err);
}

static int handle_events(void *context, const struct pt_opener_request *request,
			 struct pt_opened *ret, struct pt_error *err)
{
	struct events *events = context;

	/* As an int, a larger number could be -1: any CPU. */
	if (request->cpu >= PT_MAX_CPUS)
		return pt_fail(err, -EPROTO, "there is no CPU %u", request->cpu);

	switch (request->verb) {
	case PT_OPENER_LOAD:
		return load(events, &ret->fd, err);
	case PT_OPENER_COMMIT:
		if (events->draft.config)
			commit(&events->current, &events->draft);
		return 0;
	case PT_OPENER_ABORT:
		edition_clear(&events->draft);
		return 0;
	case PT_OPENER_OPEN_EVENT:
		return open_event(events, request->argument, request->cpu, ret, err);
	case PT_OPENER_OPEN_SIDEBAND:
		return pt_sideband_open(events->target, request->cpu, request->argument, ret, err);
	case PT_OPENER_IS_OUTDATED:
		return request->argument < PT_MAX_EVENTS &&
		       events->current.plans[request->argument] &&
		       pt_plan_is_outdated(events->current.plans[request->argument]);
	default:
		return pt_fail(err, -EPROTO, "unknown request %u", request->verb);
	}
}

static int handle_scan(void *context, const struct pt_opener_request *request,
		       struct pt_opened *ret, struct pt_error *err)
{
	PT_SCOPED(pt_buf) records = { 0 };
	struct pt_scan *scan = context;

	if (request->verb == PT_OPENER_SCAN_START)
		pt_scan_start(scan);
	else if (request->verb != PT_OPENER_SCAN_MORE)
		return pt_fail(err, -EPROTO, "unknown request %u", request->verb);

	int more = pt_scan_step(scan, &records, err);
	if (more < 0)
		return more;
	int r = make_file(records.data, records.size, &ret->fd, err);
	return r < 0 ? r : more;
}

static void *serve_scans(void *one_command)
{
	PT_SCOPED(pt_scan) scan = { .skip_processes = one_command };

	serve(SOCKET(PT_OPENER_SCAN), handle_scan, &scan);
	return NULL;
}

static void *serve_files(void *unused)
{
	pt_files_serve(SOCKET(PT_OPENER_FILES));
	return NULL;
}

static int start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	int r = pthread_create(&thread, NULL, run, argument);
	if (r)
		pt_log(LOG_ERR, "cannot start a thread: %s", strerror(r));
	else
		pthread_detach(thread);
	return -r;
}

/* `specs` has room for all the arguments. */
static bool parse_options(int argc, char **argv, const char **specs, struct events *ret)
{
	static const struct option options[] = {
		{ "close-look", no_argument, NULL, 'l' },
		{ "config", required_argument, NULL, 'c' },
		{ "event", required_argument, NULL, 'e' },
		{ "memory", required_argument, NULL, 'm' },
		{ "pid", required_argument, NULL, 'p' },
		{ "window", required_argument, NULL, 'w' },
		{ 0 },
	};
	uint64_t pid;

	*ret = (struct events){ .origin.specs = specs, .target = -1 };
	opterr = 0;
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'l')
			ret->origin.purpose = PT_PURPOSE_CLOSE_LOOK;
		else if (option == 'c')
			ret->origin.path = optarg;
		else if (option == 'e')
			specs[ret->origin.n_specs++] = optarg;
		else if (option == 'm')
			ret->origin.memory = optarg;
		else if (option == 'p' && pt_parse_u64(optarg, &pid) == 0 && pid <= INT_MAX)
			ret->target = (pid_t)pid;
		else if (option == 'w')
			ret->origin.window = optarg;
		else
			return false;
	}
	return optind == argc;
}

static bool has_sockets(void)
{
	int type;
	socklen_t size = sizeof(type);

	return getsockopt(SOCKET(PT_OPENER_SOCKETS - 1), SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
	       type == SOCK_SEQPACKET;
}

int pt_opener_main(int argc, char **argv)
{
	PT_AUTO_FREE const char **specs = calloc(argc, sizeof(*specs));
	struct events events;

	if (!specs)
		return EXIT_FAILURE;
	if (!parse_options(argc, argv, specs, &events) || !has_sockets()) {
		pt_log(LOG_ERR,
		       "this is a part of perftapd and perftap, which start it themselves");
		return 2;
	}

	/* It ends with its parent, and not before: a signal to the whole service must leave the
	 * daemon able to name its last samples. A parent that is gone already closed the socket. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGHUP, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	pt_raise_limits();

	if (start_thread(serve_scans, events.target == -1 ? NULL : &events) < 0 ||
	    start_thread(serve_files, NULL) < 0)
		return EXIT_FAILURE;
	serve(SOCKET(PT_OPENER_EVENTS), handle_events, &events);
	edition_clear(&events.current);
	edition_clear(&events.draft);
	return EXIT_SUCCESS;
}
