libprofile_a_SOURCES += \
	lib/profile/aging.c \
	lib/profile/batch.c \
	lib/profile/batch.h \
	lib/profile/branch_views.c \
	lib/profile/calendar.c \
	lib/profile/calendar.h \
	lib/profile/choice.c \
	lib/profile/choice.h \
	lib/profile/collector.c \
	lib/profile/counting.c \
	lib/profile/counting.h \
	lib/profile/dictionary.c \
	lib/profile/dictionary.h \
	lib/profile/history.c \
	lib/profile/instant.c \
	lib/profile/instant.h \
	lib/profile/query.c \
	lib/profile/result.c \
	lib/profile/result.h \
	lib/profile/sample_views.c \
	lib/profile/selection.c \
	lib/profile/selection.h \
	lib/profile/shed.c \
	lib/profile/shed.h \
	lib/profile/span.c \
	lib/profile/span.h \
	lib/profile/store.h \
	lib/profile/sweep.c \
	lib/profile/symbols.c \
	lib/profile/symbols.h
libexport_a_SOURCES += \
	lib/export/compiler.c \
	lib/export/folded.c \
	lib/export/formats.h \
	lib/export/json.c \
	lib/export/json.h \
	lib/export/metrics.c \
	lib/export/pprof.c \
	lib/export/profile_json.c \
	lib/export/reply.c \
	lib/export/rows.c \
	lib/export/spell.c \
	lib/export/spell.h \
	lib/export/status.c \
	lib/export/stream.c \
	lib/export/timeline.c \
	lib/export/tree.c \
	lib/export/warnings.c

pprof_sources = lib/export/pprof.pb-c.c lib/export/pprof.pb-c.h
nodist_libexport_a_SOURCES = $(pprof_sources)
BUILT_SOURCES += $(pprof_sources)
CLEANFILES += $(pprof_sources)
EXTRA_DIST += lib/export/pprof.proto
lib/export/pprof.pb-c.h: lib/export/pprof.pb-c.c
lib/export/pprof.pb-c.c: lib/export/pprof.proto
	$(AM_V_GEN)$(MKDIR_P) lib/export && \
		$(PROTOC_C) --proto_path=$(srcdir)/lib/export --c_out=lib/export $<

simulated_host = tests/unit/host.c tests/unit/host.h
unit_tests += tests/unit/history tests/unit/query
tests_unit_history_SOURCES = tests/unit/history.c $(simulated_host)
check_PROGRAMS += tests/tools/day
tests_tools_day_SOURCES = tests/tools/day.c $(simulated_host)
check_DATA += tests/tools/perftap-indexer
CLEANFILES += tests/tools/perftap-indexer
tests/tools/perftap-indexer: perftap-indexer$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sf ../../perftap-indexer $@
EXTRA_DIST += docs/api.md docs/architecture.md
