libperf_a_SOURCES += lib/perf/ring.c lib/perf/ring.h
libopener_a_SOURCES += lib/opener/maps.c lib/opener/maps.h lib/opener/opener.c \
	lib/opener/privileges.c lib/opener/protocol.h

# Not among noinst_LIBRARIES, which every program links.
EXTRA_LIBRARIES += libopenerd.a
CLEANFILES += libopenerd.a
libopenerd_a_SOURCES = privsep/opener.c privsep/opener.h privsep/opener_scan.c privsep/opener_scan.h

pkglibexec_PROGRAMS += perftap-opener
perftap_opener_SOURCES = privsep/opener_main.c
perftap_opener_LDADD = libopenerd.a $(LDADD)

libsource_a_SOURCES += lib/source/feed.c lib/source/feed.h \
	lib/source/live.c lib/source/live_cgroups.c lib/source/live_cgroups.h \
	lib/source/live_cpu.c lib/source/live_cpu.h \
	lib/source/live_scan.c lib/source/live_scan.h lib/source/live_setup.c \
	lib/source/live_state.h

unit_tests += tests/unit/ring tests/unit/scan
tests_unit_scan_LDADD = libopenerd.a $(LDADD)
EXTRA_DIST += tests/system/test_feed.py tests/system/test_live.py tests/system/test_rings.py \
	tests/workloads/hits.c tests/workloads/wall_clock.c
