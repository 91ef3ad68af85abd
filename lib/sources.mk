# A library may use only those after it.
core_libraries = libexport.a libprofile.a libunwinder.a libproc.a libsymbol.a libsource.a \
	libopener.a libevents.a libconfig.a libperf.a libbase.a

libbase_a_SOURCES = \
	lib/base/arena.c lib/base/arena.h \
	lib/base/buf.c lib/base/buf.h \
	lib/base/clock.h \
	lib/base/error.c lib/base/error.h \
	lib/base/io.c lib/base/io.h \
	lib/base/log.c lib/base/log.h \
	lib/base/parse.c lib/base/parse.h \
	lib/base/pool.c lib/base/pool.h \
	lib/base/spawn.c lib/base/spawn.h \
	lib/base/table.c lib/base/table.h \
	lib/base/text.c lib/base/text.h \
	lib/base/util.h \
	lib/base/vec.c lib/base/vec.h

libperf_a_SOURCES = \
	lib/perf/abi.h \
	lib/perf/cursor.h \
	lib/perf/encode.c lib/perf/encode.h \
	lib/perf/file.h \
	lib/perf/ids.c lib/perf/ids.h \
	lib/perf/names.c lib/perf/names.h \
	lib/perf/record.c lib/perf/record.h \
	lib/perf/ring.c lib/perf/ring.h \
	lib/perf/sys.c lib/perf/sys.h \
	lib/perf/writer.c lib/perf/writer.h

libconfig_a_SOURCES = \
	lib/config/config.c lib/config/config.h \
	lib/config/cpus.c \
	lib/config/ini.c lib/config/ini.h \
	lib/config/spec.c lib/config/spec.h \
	lib/config/trigger.c lib/config/trigger.h \
	lib/config/words.c lib/config/words.h

libevents_a_SOURCES = \
	lib/event/describe.c \
	lib/event/event.c lib/event/event.h \
	lib/event/open.c lib/event/open.h \
	lib/event/pmu.c lib/event/pmu.h \
	lib/event/probe.c lib/event/probe.h \
	lib/event/refusal.c lib/event/refusal.h \
	lib/event/resolve.c lib/event/resolve.h \
	lib/event/symbol.c lib/event/symbol.h

libopener_a_SOURCES = \
	lib/opener/files.c lib/opener/files.h \
	lib/opener/find.c lib/opener/find.h \
	lib/opener/maps.c lib/opener/maps.h \
	lib/opener/opener.c lib/opener/opener.h \
	lib/opener/outline.c lib/opener/outline.h \
	lib/opener/privileges.c \
	lib/opener/protocol.h \
	lib/opener/roots.c lib/opener/roots.h \
	lib/opener/visits.c lib/opener/visits.h

libsource_a_SOURCES = \
	lib/source/deferred.c lib/source/deferred.h \
	lib/source/feed.c lib/source/feed.h \
	lib/source/framer.c lib/source/framer.h \
	lib/source/live.c lib/source/live.h \
	lib/source/live_cgroups.c lib/source/live_cgroups.h \
	lib/source/live_cpu.c lib/source/live_cpu.h \
	lib/source/live_family.c lib/source/live_family.h \
	lib/source/live_scan.c lib/source/live_scan.h \
	lib/source/live_setup.c \
	lib/source/live_state.h \
	lib/source/mapped.c lib/source/mapped.h \
	lib/source/metadata.c lib/source/metadata.h \
	lib/source/pipe.c lib/source/pipe.h \
	lib/source/recording.c lib/source/recording.h \
	lib/source/replay.c lib/source/replay.h \
	lib/source/replay_file.c \
	lib/source/replay_pipe.c \
	lib/source/sideband_queue.c lib/source/sideband_queue.h \
	lib/source/source.h

libsymbol_a_SOURCES = \
	lib/symbol/cfi.h \
	lib/symbol/file.c \
	lib/symbol/frame.h \
	lib/symbol/index.c lib/symbol/index.h \
	lib/symbol/indexer.c lib/symbol/indexer.h \
	lib/symbol/jit.c lib/symbol/jit.h \
	lib/symbol/jitmap.c lib/symbol/jitmap.h \
	lib/symbol/kallsyms.c lib/symbol/kallsyms.h \
	lib/symbol/kernel.c lib/symbol/kernel.h \
	lib/symbol/lines.c \
	lib/symbol/object.c lib/symbol/object.h \
	lib/symbol/registry.c lib/symbol/registry.h \
	lib/symbol/retire.c \
	lib/symbol/store.c lib/symbol/store.h \
	lib/symbol/tables.c

libproc_a_SOURCES = \
	lib/proc/cgroup.c lib/proc/cgroup.h \
	lib/proc/cgroups.c lib/proc/cgroups.h \
	lib/proc/space.c lib/proc/space.h \
	lib/proc/tasks.c lib/proc/tasks.h \
	lib/proc/timeline.c lib/proc/timeline.h

libunwinder_a_SOURCES = \
	lib/unwind/aarch64.c \
	lib/unwind/edges.c \
	lib/unwind/held.c lib/unwind/held.h \
	lib/unwind/lbr.c \
	lib/unwind/machine.h \
	lib/unwind/resolve.c lib/unwind/resolve.h \
	lib/unwind/stitch.c lib/unwind/stitch.h \
	lib/unwind/unwind.c lib/unwind/unwind.h \
	lib/unwind/unwinder.h \
	lib/unwind/walk.c \
	lib/unwind/x86_64.c

libprofile_a_SOURCES = \
	lib/profile/aging.c \
	lib/profile/batch.c lib/profile/batch.h \
	lib/profile/branch_views.c \
	lib/profile/calendar.c lib/profile/calendar.h \
	lib/profile/choice.c lib/profile/choice.h \
	lib/profile/collector.c lib/profile/collector.h \
	lib/profile/counting.c lib/profile/counting.h \
	lib/profile/dictionary.c lib/profile/dictionary.h \
	lib/profile/digest.c lib/profile/digest.h \
	lib/profile/history.c lib/profile/history.h \
	lib/profile/instant.c lib/profile/instant.h \
	lib/profile/query.c lib/profile/query.h \
	lib/profile/result.c lib/profile/result.h \
	lib/profile/sample_views.c \
	lib/profile/selection.c lib/profile/selection.h \
	lib/profile/shed.c lib/profile/shed.h \
	lib/profile/span.c lib/profile/span.h \
	lib/profile/store.h \
	lib/profile/sweep.c \
	lib/profile/symbols.c lib/profile/symbols.h

libexport_a_SOURCES = \
	lib/export/compiler.c \
	lib/export/folded.c \
	lib/export/formats.h \
	lib/export/json.c lib/export/json.h \
	lib/export/metrics.c \
	lib/export/pprof.c \
	lib/export/profile_json.c \
	lib/export/reply.c lib/export/reply.h \
	lib/export/rows.c \
	lib/export/spell.c lib/export/spell.h \
	lib/export/status.c \
	lib/export/stream.c \
	lib/export/timeline.c \
	lib/export/tree.c \
	lib/export/warnings.c

pprof_sources = lib/export/pprof.pb-c.c lib/export/pprof.pb-c.h
nodist_libexport_a_SOURCES = $(pprof_sources)
BUILT_SOURCES = $(pprof_sources)
CLEANFILES += $(pprof_sources)
EXTRA_DIST += lib/export/pprof.proto
lib/export/pprof.pb-c.h: lib/export/pprof.pb-c.c
lib/export/pprof.pb-c.c: lib/export/pprof.proto
	$(AM_V_GEN)$(MKDIR_P) lib/export && \
		$(PROTOC_C) --proto_path=$(srcdir)/lib/export --c_out=lib/export $<
