libopener_a_SOURCES += \
	lib/opener/files.c lib/opener/files.h \
	lib/opener/find.c lib/opener/find.h \
	lib/opener/visits.c lib/opener/visits.h \
	lib/opener/outline.c lib/opener/outline.h \
	lib/opener/roots.c lib/opener/roots.h

libsymbol_a_SOURCES += \
	lib/symbol/file.c \
	lib/symbol/index.c lib/symbol/index.h \
	lib/symbol/indexer.c lib/symbol/indexer.h \
	lib/symbol/jit.c lib/symbol/jit.h \
	lib/symbol/jitmap.c lib/symbol/jitmap.h \
	lib/symbol/kallsyms.c lib/symbol/kallsyms.h \
	lib/symbol/kernel.c lib/symbol/kernel.h \
	lib/symbol/lines.c \
	lib/symbol/object.c \
	lib/symbol/registry.c lib/symbol/registry.h \
	lib/symbol/retire.c \
	lib/symbol/store.c lib/symbol/store.h \
	lib/symbol/tables.c

# Not among noinst_LIBRARIES, which every program links.
EXTRA_LIBRARIES += libindexer.a
CLEANFILES += libindexer.a
libindexer_a_SOURCES = \
	privsep/indexer/confine.c \
	privsep/indexer/draft.c privsep/indexer/draft.h \
	privsep/indexer/dwarf.c \
	privsep/indexer/image.c privsep/indexer/image.h \
	privsep/indexer/kallsyms.c privsep/indexer/kallsyms.h \
	privsep/indexer/plt.c \
	privsep/indexer/serve.c privsep/indexer/serve.h \
	$(cfi_compiler_sources)
indexer_ldadd = libindexer.a $(LDADD) $(DW_LIBS) $(SECCOMP_LIBS)

pkglibexec_PROGRAMS += perftap-indexer
perftap_indexer_SOURCES = privsep/indexer/main.c
perftap_indexer_LDADD = $(indexer_ldadd)

# A program looks for the indexer beside itself, and so do the unit tests.
check_DATA += tests/unit/perftap-indexer
CLEANFILES += tests/unit/perftap-indexer
tests/unit/perftap-indexer: perftap-indexer$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sf ../../perftap-indexer $@

unit_tests += tests/unit/index tests/unit/objects
tests_unit_index_LDADD = $(indexer_ldadd)
tests_unit_objects_LDADD = $(indexer_ldadd)

EXTRA_DIST += docs/names.md tests/packages.d/symbols.txt tests/system/test_names.py \
	tests/workloads/bpf_spin.c tests/workloads/jit.c tests/workloads/mapper.c \
	tests/workloads/named.c tests/workloads/plt_faults.c tests/workloads/stubs.c
