libperf_a_SOURCES += lib/perf/sys.c
libevents_a_SOURCES += lib/event/event.c
