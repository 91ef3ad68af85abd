# No folder that holds objects is named whole, or they would be distributed too.
EXTRA_DIST += $(addprefix tests/,bench fuzz/inputs hardware rig soak system vm workloads \
	demo.sh packages.txt summary.py tidy.sh) \
	$(wildcard $(srcdir)/tests/*/*.h $(srcdir)/tests/fake/*.py)

if HAVE_CMOCKA
TESTS = $(unit_tests) $(fuzz_targets)
endif
AM_TESTS_ENVIRONMENT = export PERFTAP_CORPUS="$${PERFTAP_CORPUS:-$(abs_srcdir)/../shared/corpus}";
check_PROGRAMS = $(unit_tests) $(fuzz_targets) $(tools)

simulated_host = tests/unit/host.c tests/unit/host.h
fake_objects = tests/unit/fake_objects.c tests/unit/fake_objects.h

# A program here is one file, NAME.c, with the core libraries, unless it says otherwise.
unit_tests = tests/unit/allocation tests/unit/base tests/unit/cgroup tests/unit/cli \
	tests/unit/config tests/unit/corpus tests/unit/history tests/unit/index tests/unit/objects \
	tests/unit/query tests/unit/record tests/unit/recording tests/unit/ring tests/unit/scan \
	tests/unit/stitch tests/unit/tasks tests/unit/unwind tests/unit/uprobe_symbol
tests_unit_allocation_LDADD = libfuzz.a $(perftapd_LDADD)
tests_unit_allocation_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=reallocarray,--wrap=strdup,--wrap=strndup,--wrap=deflateInit2_
tests_unit_cli_LDADD = $(perftap_LDADD)
tests_unit_history_SOURCES = tests/unit/history.c $(simulated_host)
tests_unit_index_LDADD = $(perftap_indexer_LDADD)
tests_unit_objects_LDADD = $(perftap_indexer_LDADD)
tests_unit_scan_LDADD = $(perftap_opener_LDADD)
tests_unit_tasks_SOURCES = tests/unit/tasks.c $(fake_objects)
tests_unit_unwind_SOURCES = tests/unit/unwind.c $(fake_objects)

# A fuzz target is also a unit test, which replays tests/fuzz/inputs/NAME. With -fsanitize=fuzzer,
# libFuzzer's main() is linked before the one in this library.
check_LIBRARIES = libfuzz.a
libfuzz_a_SOURCES = tests/fuzz/main.c tests/fuzz/pipeline.c
fuzz_targets = tests/fuzz/config tests/fuzz/elf tests/fuzz/feed tests/fuzz/index tests/fuzz/jitmap \
	tests/fuzz/query tests/fuzz/record tests/fuzz/recording tests/fuzz/unwind
tests_fuzz_config_LDADD = libfuzz.a $(LDADD)
tests_fuzz_elf_LDADD = libfuzz.a $(perftap_indexer_LDADD)
tests_fuzz_feed_LDADD = libfuzz.a $(perftapd_LDADD)
tests_fuzz_index_LDADD = libfuzz.a $(perftap_indexer_LDADD)
tests_fuzz_jitmap_LDADD = libfuzz.a $(LDADD)
tests_fuzz_query_SOURCES = tests/fuzz/query.c $(simulated_host)
tests_fuzz_query_LDADD = libfuzz.a $(perftapd_LDADD)
tests_fuzz_record_LDADD = libfuzz.a $(LDADD)
tests_fuzz_recording_LDADD = libfuzz.a $(perftapd_LDADD)
tests_fuzz_unwind_SOURCES = tests/fuzz/unwind.c $(fake_objects)
tests_fuzz_unwind_LDADD = libfuzz.a $(LDADD)

tools = test-frames tests/tools/addresses tests/tools/cfi tests/tools/day tests/tools/synth
test_frames_SOURCES = tests/tools/frames.c
tests_tools_addresses_SOURCES = tests/tools/addresses.c $(fake_objects)
tests_tools_cfi_LDADD = $(perftap_indexer_LDADD)
tests_tools_day_SOURCES = tests/tools/day.c $(simulated_host)
tests_tools_synth_LDADD = $(LDADD) $(DW_LIBS)

# The real programs on the fake kernel. Its sys.c comes first, so the library's is left out.
tools += fake/perftapd fake/perftap-opener
fake_perftapd_SOURCES = daemon/main.c tests/fake/sys.c
fake_perftapd_LDADD = $(perftapd_LDADD)
fake_perftap_opener_SOURCES = privsep/opener_main.c tests/fake/sys.c
fake_perftap_opener_LDADD = $(perftap_opener_LDADD)

tools += tests/tools/starved
tests_tools_starved_LDADD = $(perftapd_LDADD)
tests_tools_starved_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=calloc

if X86_64
tools += tests/tools/shadow
if SOFTLBR
unit_tests += tests/unit/softlbr
tests_unit_softlbr_LDADD = $(perftap_softlbr_LDADD)
tools += tests/tools/stepper
tests_tools_stepper_LDADD = $(perftap_softlbr_LDADD)
endif
endif

# A program looks for the indexer beside itself.
check_DATA = fake/perftap-indexer tests/fuzz/perftap-indexer tests/tools/perftap-indexer \
	tests/unit/perftap-indexer
CLEANFILES += $(check_DATA)
$(check_DATA): perftap-indexer$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sfr $< $@

.PHONY: test-programs check-hardware tidy-flags
test-programs: all
	@$(MAKE) $(check_PROGRAMS) $(check_DATA)

check-hardware: all
	cd $(srcdir) && PERFTAP_BUILD=$(abs_builddir) /usr/bin/python3 -B -m pytest tests/hardware

tidy-flags: $(BUILT_SOURCES)
	@echo -std=gnu11 -include $(abs_builddir)/config.h -I$(abs_srcdir)/lib -I$(abs_srcdir) \
		-I$(abs_builddir)/lib -I$(abs_builddir) '-DPT_SYSCONFDIR="/etc"' \
		'-DPT_LIBEXEC_FROM_BIN="."' $(warnings)
