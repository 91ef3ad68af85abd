#include "tests/unit/host.h"

#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/table.h"

#define BASE UINT64_C(0x7f0000000000)
#define PROCESSES 4 /* In each service, */
#define THREADS 8   /* and in each of those. */
#define FIRST_PID 1000
#define FIRST_SHORT_PID 100000
#define ROOT_FRAMES 10
#define MIDDLE_FRAMES 10
#define FUNCTION_BYTES 48 /* Only functions at least this long are used. */
#define BRANCH_DEPTH 16

static void check(int rc, const struct pt_error *err)
{
	if (rc < 0)
		errx(1, "%s", err ? err->message : strerror(-rc));
}

static uint64_t mix(uint64_t a, uint64_t b)
{
	return pt_hash_fold(
		pt_hash_fold(a + UINT64_C(0x9e3779b97f4a7c15), UINT64_C(0xd1342543de82ef95)) ^ b,
		UINT64_C(0xaf251af3b0f025b5));
}

static uint64_t draw(struct host *host)
{
	return mix(host->options.seed, host->random++);
}

/* Zipf's law: rank k has a share near 1 / k. */
static uint64_t draw_rank(struct host *host, double count)
{
	return (uint64_t)pow(count + 1, (double)(draw(host) >> 11) * 0x1p-53) - 1;
}

static uint64_t function_at(const struct host *host, uint64_t index)
{
	return BASE + host->functions.items[1 + index % (host->functions.count - 1)];
}

static struct pt_sideband mapping(const struct host *host, uint32_t pid)
{
	struct stat file;

	check(stat(host->options.elf, &file) < 0 ? -errno : 0, NULL);
	return (struct pt_sideband){ .type = PERF_RECORD_MMAP2,
				     .misc = PERF_RECORD_MISC_USER,
				     .pid = pid,
				     .tid = pid,
				     .time_ns = host->now_ns,
				     .mmap = { .start = BASE,
					       .length = file.st_size,
					       .prot = PROT_READ | PROT_EXEC,
					       .path = host->options.elf } };
}

static void tell(struct host *host, struct pt_sink *sink, struct pt_sideband sideband)
{
	sideband.time_ns = sideband.time_ns ?: host->now_ns;
	check(sink->sideband(sink, &sideband), NULL);
}

static uint32_t pid_of(unsigned service, unsigned process)
{
	return FIRST_PID + (service * PROCESSES + process) * THREADS;
}

static void introduce(struct host *host, struct pt_sink *sink)
{
	for (unsigned service = 0; service < HOST_SERVICES; service++) {
		char name[64];

		snprintf(name, sizeof(name), "/system.slice/s%u.service", service);
		tell(host, sink,
		     (struct pt_sideband){ .type = PERF_RECORD_CGROUP,
					   .cgroup = { service + 2, name } });
		for (unsigned i = 0; i < PROCESSES * THREADS; i++) {
			uint32_t pid = pid_of(service, i / THREADS);

			snprintf(name, sizeof(name), i % THREADS ? "s%u-%u" : "s%u", service,
				 i % THREADS);
			tell(host, sink,
			     (struct pt_sideband){ .type = PERF_RECORD_COMM,
						   .pid = pid,
						   .tid = pid + i % THREADS,
						   .comm = { name } });
			if (i % THREADS == 0)
				tell(host, sink, mapping(host, pid));
		}
	}
	host->introduced = true;
}

/* Leaf first. One service in four is as flat as a compiler. */
static size_t draw_stack(struct host *host, unsigned service, uint64_t *ips)
{
	uint64_t leaf = draw_rank(host, service % 4 == 3 ? 2000 : 300), program = mix(service, 1);
	uint64_t route = host->endless ? draw(host) : mix(leaf, draw_rank(host, 8));
	size_t depth = 0;

	ips[depth++] = function_at(host, program + leaf) + draw(host) % FUNCTION_BYTES;
	for (unsigned i = 0; i < MIDDLE_FRAMES; i++) /* Routes join as they near the root. */
		ips[depth++] =
			function_at(host,
				    mix(program + i,
					route % (UINT64_C(1) << (host->endless ? 40 : 14 - i)))) +
			8;
	for (unsigned i = 0; i < ROOT_FRAMES; i++)
		ips[depth++] = function_at(host, mix(program, i)) + 8;
	return depth;
}

static void add_branches(struct host *host, struct pt_sample *sample, struct pt_branch *entries)
{
	uint64_t function = function_at(host, draw_rank(host, 2000));

	for (size_t i = 0; i < BRANCH_DEPTH; i++)
		entries[i] = (struct pt_branch){ function + 24 + draw(host) % 8,
						 function + draw(host) % 8,
						 (draw(host) % 8 ? 2 : 1) | 7 << 4 };
	sample->branches = (struct pt_branch_stack){ entries, BRANCH_DEPTH };
	host->branch_entries += BRANCH_DEPTH;
}

static void sample_once(struct host *host, struct pt_sink *sink, uint64_t time_ns,
			uint32_t short_pid)
{
	bool spike = host->spiking && draw(host) % 2;
	unsigned service = spike ? 0 : draw_rank(host, HOST_SERVICES);
	uint64_t ips[2 + MIDDLE_FRAMES + ROOT_FRAMES] = { PERF_CONTEXT_USER };
	struct pt_branch entries[BRANCH_DEPTH];
	struct pt_sample sample = { .misc = PERF_RECORD_MISC_USER,
				    .pid = pid_of(service, draw(host) % PROCESSES),
				    .time_ns = time_ns,
				    .period = HOST_PERIOD_NS,
				    .cgroup = service + 2,
				    .callchain = { ips, 1 + draw_stack(host, service, ips + 1) } };

	sample.tid = sample.pid + draw(host) % THREADS;
	if (service == 5)
		sample.pid = sample.tid = short_pid;
	if (spike)
		ips[1] = BASE + host->functions.items[0];
	sample.ip = ips[1];
	check(sink->sample(sink, 0, &host->source.events.items[0].layout, &sample), NULL);
	host->samples++;
	host->service_samples[service]++;

	if (host->options.branches) {
		sample.callchain.depth = 0;
		add_branches(host, &sample, entries);
		check(sink->sample(sink, 1, &host->source.events.items[1].layout, &sample), NULL);
	}
}

/* Gives one second, in which one service runs a short-lived process. */
static int pump(struct pt_source *source, struct pt_sink *sink, uint64_t deadline_ns, int wake_fd,
		struct pt_error *err)
{
	struct host *host = pt_container_of(source, struct host, source);
	struct pt_sideband task = { .type = PERF_RECORD_FORK,
				    .pid = host->next_pid,
				    .tid = host->next_pid,
				    .task = { pid_of(5, 0), pid_of(5, 0) } };
	unsigned count = host->options.cpus * 49;

	if (host->stopped)
		return 0;
	if (!host->introduced)
		introduce(host, sink);
	tell(host, sink, task);
	for (unsigned i = 0; i < count; i++)
		sample_once(host, sink, host->now_ns + 1 + i * (PT_NS_PER_S / 2 / count), task.pid);
	for (; host->late; host->late--)
		sample_once(host, sink, host->now_ns - 60 * PT_NS_PER_S, pid_of(5, 0));
	if (host->to_lose)
		check(sink->lost(sink, 0, host->now_ns, host->to_lose), NULL);
	host->to_lose = 0;

	host->now_ns += PT_NS_PER_S;
	host->next_pid++;
	task.type = PERF_RECORD_EXIT;
	tell(host, sink, task);
	check(sink->advance(sink, host->now_ns), NULL);
	return 1;
}

static void find_functions(struct host *host)
{
	struct pt_sideband mmap = mapping(host, 1);
	struct pt_placement placement;
	uint64_t start, last = 0;

	check(pt_objects_place(host->objects, &mmap, 1, &placement), NULL);
	check(pt_objects_load(host->objects, &placement, &(struct pt_witness){ 0 }), NULL);
	host->object = placement.object;
	for (uint64_t offset = 0; offset < mmap.mmap.length; offset += 16) {
		if (pt_object_function_start(host->object, offset, &start) && start != last &&
		    offset - start >= FUNCTION_BYTES)
			check(pt_vec_push(&host->functions, last = start), NULL);
	}
	if (host->functions.count < 1000)
		errx(1, "%s has too few functions: %s", host->options.elf,
		     host->object->problem ?: "");
}

static void add_event(struct host *host, const char *name, struct perf_event_attr attr)
{
	attr.sample_type |=
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CGROUP;
	check(pt_vec_reserve(&host->source.events, 1), NULL);
	pt_event_init(&host->source.events.items[host->source.events.count++], name, &attr);
}

struct host *host_new(const struct host_options *options)
{
	static const struct pt_source_ops ops = { .pump = pump };
	struct host *host = calloc(1, sizeof(*host));
	struct pt_error err;
	Dl_info libc;

	if (!host || !dladdr(stderr, &libc))
		errx(1, "cannot set up a host");
	host->options = *options;
	host->options.elf = options->elf ?: libc.dli_fname;
	host->source.ops = &ops;
	host->source.arch = PT_ARCH_NATIVE;
	host->next_pid = FIRST_SHORT_PID;
	add_event(host, "cpu",
		  (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					    .config = PERF_COUNT_SW_CPU_CLOCK,
					    .sample_type = PERF_SAMPLE_CALLCHAIN });
	if (options->branches)
		add_event(host, "branches",
			  (struct perf_event_attr){ .sample_type = PERF_SAMPLE_BRANCH_STACK,
						    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY });

	/* Files are read as a recording's are, with no opener; all else is as it is live. */
	check(pt_objects_new(
		      &(struct pt_objects_options){ &host->source, -1, &host->options.elf, 1 },
		      &host->objects, &err),
	      &err);
	find_functions(host);
	host->source.live = true;
	host->now_ns = pt_now_ns();
	host->source.wall_offset_ns =
		(int64_t)((HOST_START_MS + 150) * PT_NS_PER_MS - host->now_ns);

	struct pt_budget budget = pt_budget_split(options->memory_bytes);
	check(pt_history_new(host->objects, budget.history_bytes, &host->history, &err), &err);
	check(pt_collector_new(
		      &(struct pt_collector_options){ .source = &host->source,
						      .objects = host->objects,
						      .window_ms = options->window_ms ?: 1000,
						      .held_bytes = budget.held_bytes,
						      .take = pt_history_take,
						      .context = host->history },
		      &host->collector, &err),
	      &err);
	return host;
}

void host_free(struct host *host)
{
	pt_collector_free(host->collector);
	pt_history_free(host->history);
	pt_object_unref(host->object);
	pt_objects_free(host->objects);
	pt_vec_clear(&host->functions);
	pt_vec_clear(&host->source.events);
	free(host);
}

void host_run(struct host *host, uint64_t seconds)
{
	struct pt_error err;

	while (seconds--)
		check(pt_collector_step(host->collector, -1, &err), &err);
}

void host_stop(struct host *host)
{
	host->stopped = true;
	host_run(host, 1);
}

const char *host_spike_name(struct host *host, struct pt_buf *out)
{
	if (!pt_object_function_name(host->object, host->functions.items[0], out))
		pt_buf_printf(out, "%s+0x%lx", pt_base_name(host->object->path),
			      (unsigned long)host->functions.items[0]);
	return out->data;
}

void host_query(struct pt_query *query, enum pt_route route, const char *keys)
{
	PT_AUTO_FREE char *copy = strdup(keys);
	struct pt_error err;

	*query = (struct pt_query){ .route = route };
	for (char *rest = *keys ? copy : NULL; rest;) {
		char *value = strsep(&rest, "&"), *key = strsep(&value, "=");

		check(pt_query_set(query, key, value, &err), &err);
	}
	check(pt_query_finish(query, &err), &err);
}

json_t *host_parse(struct pt_reply *reply)
{
	json_error_t error;
	json_t *json =
		json_loadb(reply->body.data, reply->body.size, JSON_REJECT_DUPLICATES, &error);

	if (!json)
		errx(1, "not JSON: %s", error.text);
	pt_reply_clear(reply);
	return json;
}

json_t *host_ask(struct host *host, enum pt_route route, const char *keys)
{
	PT_SCOPED(pt_query) query;
	struct pt_reply reply = { 0 };
	struct pt_error err;

	host_query(&query, route, keys);
	check((route == PT_ROUTE_TIMELINE ? pt_reply_timeline
					  : pt_reply_profile)(host->history, &query, &reply, &err),
	      &err);
	return host_parse(&reply);
}
