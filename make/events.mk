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
unit_tests += tests/unit/config tests/unit/uprobe_symbol

# The real programs on the fake kernel. Its sys.c comes first, so the library's is left out.
check_PROGRAMS += fake/perftapd fake/perftap-opener
fake_perftapd_SOURCES = daemon/main.c tests/fake/sys.c
fake_perftapd_LDADD = $(perftapd_LDADD)
fake_perftap_opener_SOURCES = privsep/opener_main.c tests/fake/sys.c
fake_perftap_opener_LDADD = $(perftap_opener_LDADD)
check_DATA += fake/perftap-indexer
CLEANFILES += fake/perftap-indexer
fake/perftap-indexer: perftap-indexer$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) fake && ln -sf ../$< $@

pkgsysconfdir = $(sysconfdir)/perftap
dist_pkgsysconf_DATA = conf/perftap.conf
examplesdir = $(docdir)/examples
dist_examples_DATA = \
	conf/examples/compiler-profile.conf \
	conf/examples/frame-pointers.conf \
	conf/examples/io.conf \
	conf/examples/stalls.conf
dist_man_MANS += docs/man/perftap.conf.5

EXTRA_DIST += docs/config.md \
	tests/fake/__init__.py tests/fake/abi.py tests/fake/event.py tests/fake/kernel.py \
	tests/fake/load.py tests/fake/machines.py tests/fake/ring.py \
	tests/hardware/test_branch_hardware.py tests/rig/known_edges.py \
	tests/system/test_events.py tests/system/test_machines.py tests/system/test_vendors.py \
	tests/workloads/known_edges.c

.PHONY: check-hardware
check-hardware: all
	cd $(srcdir) && PERFTAP_BUILD=$(abs_builddir) /usr/bin/python3 -B -m pytest tests/hardware
