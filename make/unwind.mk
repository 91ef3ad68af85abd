libproc_a_SOURCES += lib/proc/cgroup.c lib/proc/cgroups.c lib/proc/cgroups.h lib/proc/space.c \
	lib/proc/space.h lib/proc/tasks.c lib/proc/timeline.c lib/proc/timeline.h
libsymbol_a_SOURCES += lib/symbol/cfi.h
libunwinder_a_SOURCES += lib/unwind/aarch64.c lib/unwind/edges.c lib/unwind/lbr.c \
	lib/unwind/machine.h lib/unwind/resolve.c lib/unwind/resolve.h lib/unwind/stitch.c \
	lib/unwind/stitch.h lib/unwind/unwind.c lib/unwind/unwinder.h lib/unwind/walk.c \
	lib/unwind/x86_64.c

cfi_compiler_sources = privsep/cfi/aarch64.c privsep/cfi/compile.c privsep/cfi/compile.h \
	privsep/cfi/entries.c privsep/cfi/entries.h privsep/cfi/program.c privsep/cfi/program.h \
	privsep/cfi/reader.h privsep/cfi/target.h privsep/cfi/x86_64.c

check_PROGRAMS += tests/tools/cfi
tests_tools_cfi_SOURCES = tests/tools/cfi.c $(cfi_compiler_sources)
tests_tools_cfi_LDADD = libbase.a $(DW_LIBS)

fake_objects = tests/unit/fake_objects.c tests/unit/fake_objects.h
unit_tests += tests/unit/cgroup tests/unit/stitch tests/unit/tasks tests/unit/unwind
tests_unit_tasks_SOURCES = tests/unit/tasks.c $(fake_objects)
tests_unit_unwind_SOURCES = tests/unit/unwind.c $(fake_objects)

# The first is built beside the indexer, which it starts.
check_PROGRAMS += test-frames tests/tools/addresses
test_frames_SOURCES = tests/tools/frames.c
tests_tools_addresses_SOURCES = tests/tools/addresses.c tests/tools/each_sample.h $(fake_objects)
if X86_64
check_PROGRAMS += tests/tools/shadow
endif

EXTRA_DIST += docs/stacks.md tests/packages.d/unwind.txt tests/rig/aarch64.py \
	tests/rig/programs.py tests/system/test_lbr_corpus.py tests/system/test_unwind.py \
	tests/system/test_whole_stacks.py tests/system/test_who_ran.py \
	tests/workloads/contortions.c tests/workloads/goroutines.go tests/workloads/relay.c \
	tests/workloads/swarm.c
