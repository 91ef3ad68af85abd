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
	tests/fake/machines.py tests/fake/ring.py \
	tests/hardware/test_branch_hardware.py tests/rig/known_edges.py \
	tests/fake/sys.c \
	tests/workloads/known_edges.c

.PHONY: check-hardware
check-hardware: all
	cd $(srcdir) && PERFTAP_BUILD=$(abs_builddir) /usr/bin/python3 -B -m pytest tests/hardware
