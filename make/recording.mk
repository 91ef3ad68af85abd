libperf_a_SOURCES += \
	lib/perf/cursor.h \
	lib/perf/encode.c \
	lib/perf/file.h \
	lib/perf/ids.c lib/perf/ids.h \
	lib/perf/names.c \
	lib/perf/record.c \
	lib/perf/writer.c lib/perf/writer.h
libsource_a_SOURCES += \
	lib/source/deferred.c lib/source/deferred.h \
	lib/source/framer.c lib/source/framer.h \
	lib/source/mapped.c lib/source/mapped.h \
	lib/source/metadata.c lib/source/metadata.h \
	lib/source/pipe.c lib/source/pipe.h \
	lib/source/recording.c \
	lib/source/replay.c lib/source/replay.h \
	lib/source/replay_file.c \
	lib/source/replay_pipe.c \
	lib/source/sideband_queue.c lib/source/sideband_queue.h

check_PROGRAMS += tests/tools/synth
tests_tools_synth_LDADD = libperf.a libbase.a $(DW_LIBS) $(XXHASH_LIBS)

unit_tests += tests/unit/corpus tests/unit/record tests/unit/recording
EXTRA_DIST += tests/unit/replay.h
EXTRA_DIST += docs/recordings.md
