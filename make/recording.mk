libperf_a_SOURCES += \
	lib/perf/cursor.h \
	lib/perf/encode.c \
	lib/perf/file.h \
	lib/perf/ids.c lib/perf/ids.h \
	lib/perf/names.c \
	lib/perf/record.c \
	lib/perf/writer.c lib/perf/writer.h
libsource_a_SOURCES += \
	lib/source/sideband_queue.c lib/source/sideband_queue.h
