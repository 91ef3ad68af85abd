/* Makes up a recording for tests and benchmarks. The same options give the same records. */
#include <elfutils/libdwelf.h>
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/table.h"
#include "perf/writer.h"

#define MAX_DEPTH 1024
#define PAGE 4096
#define BLOCK_BYTES 32
#define FIRST_PID 1000
#define START_NS (1000 * PT_NS_PER_S)
#define ROUND_SAMPLES 4096

static const char usage[] =
	"Usage: synth [OPTION]... FILE      (- is standard output, and implies --pipe)\n"
	"  --samples N     how many (10000)\n"
	"  --branches      branch stacks, rather than frame-pointer stacks\n"
	"  --depth N       frames or branch entries in each sample (24)\n"
	"  --distinct N    stacks or edges to choose from (1000)\n"
	"  --processes N   all run the same code, at different addresses (1)\n"
	"  --mappings N    in each process (1)\n"
	"  --seconds N     the time that the samples span (10)\n"
	"  --elf FILE      put all addresses inside this file's functions\n"
	"  --pipe          write the pipe format\n"
	"  --no-rounds     leave out the markers that help a reader to sort\n"
	"  --seed N        (1)\n";

static struct {
	uint64_t samples, depth, distinct, processes, mappings, seconds, seed;
	int branches, pipe, no_rounds;
	const char *elf;
} options = { 10000, 24, 1000, 1, 1, 10, 1 };

/* Code that runs straight from `start` to `end`, which count from the first mapping's start. */
struct block {
	uint64_t start, end;
};

struct program {
	PT_VEC(struct block) blocks;
	struct pt_mmap text; /* The first mapping; `start` is 0 if it can go anywhere. */
	uint64_t spacing;    /* Of the mappings. */
};

static void check(int r)
{
	if (r < 0)
		errx(1, "%s", strerror(-r));
}

/* A pure function of the seed, so that a stack or an edge needs no storage. */
static uint64_t pick(uint64_t purpose, uint64_t index, uint64_t bound)
{
	uint64_t x = pt_hash_fold(index + UINT64_C(0x9e3779b97f4a7c15) * (purpose + 1),
				  UINT64_C(0xd1342543de82ef95) + 2 * options.seed);

	return pt_hash_fold(x, UINT64_C(0xaf251af3b0f025b5)) % bound;
}

enum {
	PICK_SAMPLE,
	PICK_PROCESS,
	PICK_PLACE,
	PICK_JUMP,
	PICK_TURN,
	PICK_FLAGS,
	PICK_CALLER
};

/* A block has two ways out, and is the leaf of one stack. */
static uint64_t count_blocks(void)
{
	return options.branches ? (options.distinct + 1) / 2 : options.distinct;
}

static void invent_program(struct program *program)
{
	const uint64_t count = count_blocks();

	program->text.length = pt_round_up((count / options.mappings + 1) * BLOCK_BYTES, PAGE);
	program->spacing = program->text.length + PAGE;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t start = i % options.mappings * program->spacing +
				 i / options.mappings * BLOCK_BYTES;

		check(pt_vec_push(&program->blocks,
				  (struct block){ start, start + BLOCK_BYTES / 2 }));
	}
}

/* Fills in the first executable segment, and returns the virtual address of its first page. */
static uint64_t find_text(Elf *elf, struct pt_mmap *text)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	for (int i = 0; gelf_getehdr(elf, &header) && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;

		uint64_t slack = segment.p_offset % PAGE;
		text->offset = segment.p_offset - slack;
		text->length = pt_round_up(slack + segment.p_filesz, PAGE);
		text->start = header.e_type == ET_EXEC ? segment.p_vaddr - slack : 0;
		return segment.p_vaddr - slack;
	}
	errx(1, "%s is not an ELF file with code", options.elf);
}

static void add_functions(Elf *elf, uint64_t base, struct program *program)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
			struct block all = { symbol.st_value - base,
					     symbol.st_value - base + symbol.st_size };

			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 1 &&
			    all.start < all.end && all.end <= program->text.length)
				check(pt_vec_push(&program->blocks, all));
		}
	}
}

static void load_program(struct program *program)
{
	PT_AUTO_FD fd = open(options.elf, O_RDONLY);
	struct pt_mmap *text = &program->text;
	const void *build_id;

	if (fd < 0 || !(text->path = realpath(options.elf, NULL)))
		err(1, "%s", options.elf);
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	add_functions(elf, find_text(elf, text), program);
	ssize_t size = dwelf_elf_gnu_build_id(elf, &build_id);
	if (size > 0 && size <= PT_BUILD_ID_MAX)
		memcpy(text->build_id.bytes, build_id, text->build_id.size = size);
	elf_end(elf);
	program->spacing = text->length + PAGE;

	__auto_type functions = program->blocks;
	if (!functions.count)
		errx(1, "%s names no function", options.elf);
	memset(&program->blocks, 0, sizeof(program->blocks));
	for (uint64_t i = 0; i < count_blocks(); i++) {
		struct block all = functions.items[pick(PICK_PLACE, 3 * i, functions.count)];
		struct block part = { all.start +
				      pick(PICK_PLACE, 3 * i + 1, all.end - all.start - 1) };

		part.end = part.start + 1 + pick(PICK_PLACE, 3 * i + 2, all.end - part.start - 1);
		check(pt_vec_push(&program->blocks, part));
	}
	pt_vec_clear(&functions);
}

static uint64_t load_address(const struct program *program, uint64_t process)
{
	return program->text.start ?: UINT64_C(0x550000000000) + process * 16 * PT_MIB;
}

static void write_process(struct pt_writer *writer, const struct program *program, uint64_t process)
{
	struct pt_sideband sideband = { .type = PERF_RECORD_COMM,
					.pid = FIRST_PID + process,
					.tid = FIRST_PID + process,
					.time_ns = START_NS - 1,
					.comm.name = "synth" };
	char path[64];

	check(pt_writer_sideband(writer, &sideband));
	sideband.type = PERF_RECORD_MMAP2;
	sideband.misc = PERF_RECORD_MISC_USER;
	for (uint64_t i = 0; i < options.mappings; i++) {
		snprintf(path, sizeof(path), "/synth/lib%zu.so", (size_t)i);
		sideband.mmap = options.elf && i == 0
					? program->text
					: (struct pt_mmap){ .length = program->text.length,
							    .inode = i + 1,
							    .path = path };
		sideband.mmap.start = load_address(program, process) + i * program->spacing;
		sideband.mmap.prot = PROT_READ | PROT_EXEC;
		sideband.mmap.flags = MAP_PRIVATE;
		check(pt_writer_sideband(writer, &sideband));
	}
}

/* The stacks form a tree: the nearer the root, the more of them share a frame. */
static void make_stack(const struct program *program, uint64_t base, uint64_t index, uint64_t *ips)
{
	const uint64_t count = program->blocks.count, leaf = pick(PICK_SAMPLE, index, count);

	ips[0] = PERF_CONTEXT_USER;
	ips[1] = base + program->blocks.items[leaf].end;
	for (uint64_t up = 1; up < options.depth; up++) {
		uint64_t caller = pick(PICK_CALLER + up, leaf >> pt_min(up / 2, 63), count);

		ips[1 + up] = base + program->blocks.items[caller].end;
	}
}

/* A walk from block to block, so that the code between two entries runs forward. */
static void make_branches(const struct program *program, uint64_t base, uint64_t index,
			  struct pt_branch *entries)
{
	const uint64_t count = program->blocks.count;
	uint64_t block = pick(PICK_SAMPLE, index, count);

	for (uint64_t age = options.depth; age--;) {
		uint64_t serial = index * options.depth + age, next = block + 1;
		uint64_t dice = pick(PICK_FLAGS, serial, 1024);

		if (pick(PICK_TURN, serial, 2) && 2 * block + 1 < options.distinct)
			next += 1 + pick(PICK_JUMP, block, pt_max(count - 1, 1));
		next %= count;
		entries[age] = (struct pt_branch){
			.from = base + program->blocks.items[block].end,
			.to = base + program->blocks.items[next].start,
			.flags = (dice % 16 ? 2 : 1) | (1 + dice / 16)
							       << 4, /* Prediction, cycles. */
		};
		block = next;
	}
}

static void write_samples(struct pt_writer *writer, const struct program *program, uint64_t period)
{
	static uint64_t ips[MAX_DEPTH + 1];
	static struct pt_branch entries[MAX_DEPTH];
	struct pt_sample sample = { .misc = PERF_RECORD_MISC_USER,
				    .period = period,
				    .callchain = { ips, options.depth + 1 },
				    .branches = { entries, options.depth } };

	for (uint64_t i = 0; i < options.samples; i++) {
		uint64_t process = pick(PICK_PROCESS, i, options.processes);

		if (options.branches)
			make_branches(program, load_address(program, process), i, entries);
		else
			make_stack(program, load_address(program, process), i, ips);
		sample.pid = sample.tid = FIRST_PID + process;
		sample.ip = options.branches ? entries[0].to : ips[1];
		sample.time_ns = START_NS + i * period;
		check(pt_writer_sample(writer, 0, &sample));
		if (!options.no_rounds && i % ROUND_SAMPLES == ROUND_SAMPLES - 1)
			check(pt_writer_end_round(writer));
	}
}

static struct pt_writer_event choose_event(uint64_t period)
{
	struct pt_writer_event event = {
		.name = options.branches ? "cycles:u" : "cpu-clock:u",
		.attr = { .type = options.branches ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
			  .sample_period = period,
			  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					 PERF_SAMPLE_PERIOD,
			  .exclude_kernel = 1,
			  .exclude_hv = 1,
			  .mmap = 1,
			  .mmap2 = 1,
			  .comm = 1,
			  .sample_id_all = 1 },
	};

	event.attr.sample_type |=
		options.branches ? PERF_SAMPLE_BRANCH_STACK : PERF_SAMPLE_CALLCHAIN;
	if (options.branches)
		event.attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	else if (options.depth >= PERF_MAX_STACK_DEPTH)
		event.attr.sample_max_stack = options.depth + 1;
	return event;
}

/* Returns the output's path. */
static const char *parse_options(int argc, char **argv)
{
	uint64_t *const numbers[] = { &options.samples,	  &options.depth,    &options.distinct,
				      &options.processes, &options.mappings, &options.seconds,
				      &options.seed };
	static const struct option known[] = {
		{ "samples", 1, NULL, 'n' },
		{ "depth", 1, NULL, 'n' },
		{ "distinct", 1, NULL, 'n' },
		{ "processes", 1, NULL, 'n' },
		{ "mappings", 1, NULL, 'n' },
		{ "seconds", 1, NULL, 'n' },
		{ "seed", 1, NULL, 'n' },
		{ "elf", 1, NULL, 'e' },
		{ "branches", 0, &options.branches, 1 },
		{ "pipe", 0, &options.pipe, 1 },
		{ "no-rounds", 0, &options.no_rounds, 1 },
		{ 0 },
	};
	int option, index;

	while ((option = getopt_long(argc, argv, "", known, &index)) != -1 && option != '?') {
		if (option == 'e')
			options.elf = optarg;
		if (option == 'n' && (pt_parse_u64(optarg, numbers[index]) < 0 || !*numbers[index]))
			errx(2, "--%s takes a number from 1 up", known[index].name);
	}
	if (option == '?' || optind != argc - 1) {
		fputs(usage, stderr);
		exit(2);
	}
	if (options.depth > MAX_DEPTH)
		errx(2, "--depth is at most %d", MAX_DEPTH);
	return argv[optind];
}

int main(int argc, char **argv)
{
	static struct program program;
	const char *path = parse_options(argc, argv);
	const bool to_stdout = pt_streq(path, "-");
	const uint64_t period = pt_max(options.seconds * PT_NS_PER_S / options.samples, 1);
	const struct pt_writer_event event = choose_event(period);
	PT_AUTO(pt_writer) writer = NULL;
	struct pt_error error;

	(options.elf ? load_program : invent_program)(&program);

	struct pt_writer_options output = {
		.fd = to_stdout ? STDOUT_FILENO : open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666),
		.pipe = to_stdout || options.pipe,
		.events = &event,
		.n_events = 1,
		.branch_depth = options.branches ? options.depth : 0,
	};
	if (output.fd < 0)
		err(1, "%s", path);
	if (pt_writer_new(&output, &writer, &error) < 0)
		errx(1, "%s", error.message);
	for (uint64_t i = 0; i < options.processes; i++)
		write_process(writer, &program, i);
	write_samples(writer, &program, period);
	check(pt_writer_finish(writer));
	return 0;
}
