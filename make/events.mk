libperf_a_SOURCES += lib/perf/sys.c
libconfig_a_SOURCES += \
	lib/config/config.c \
	lib/config/cpus.c \
	lib/config/ini.c lib/config/ini.h \
	lib/config/spec.c lib/config/spec.h \
	lib/config/trigger.c lib/config/trigger.h \
	lib/config/words.c lib/config/words.h
libevents_a_SOURCES += \
	lib/event/describe.c \
	lib/event/event.c \
	lib/event/open.c \
	lib/event/pmu.c lib/event/pmu.h \
	lib/event/refusal.c lib/event/refusal.h \
	lib/event/resolve.c lib/event/resolve.h \
	lib/event/symbol.c lib/event/symbol.h
