libproc_a_SOURCES += lib/proc/cgroup.c lib/proc/space.c lib/proc/space.h lib/proc/tasks.c \
	lib/proc/timeline.c lib/proc/timeline.h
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
