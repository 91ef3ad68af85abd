AM_CPPFLAGS = -include config.h -I$(srcdir)/lib -I$(srcdir) -Ilib \
	-DPT_SYSCONFDIR='"$(sysconfdir)"' -DPT_LIBEXEC_FROM_BIN='"$(libexec_from_bin)"'
AM_CFLAGS = -std=gnu11 -pthread $(warnings) $(WERROR_FLAGS) $(SANITIZER_FLAGS) \
	$(CAP_CFLAGS) $(DW_CFLAGS) $(EVENT_CFLAGS) $(INIH_CFLAGS) $(JANSSON_CFLAGS) \
	$(PROTOBUF_CFLAGS) $(SECCOMP_CFLAGS) $(SYSTEMD_CFLAGS) $(XXHASH_CFLAGS) $(ZLIB_CFLAGS) \
	$(ZSTD_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

warnings = -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wstrict-prototypes \
	-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers

# Relative, so that an installed tree can be moved.
libexec_from_bin := $(shell realpath -ms --relative-to='$(bindir)' '$(pkglibexecdir)')

# A library may use only those after it.
noinst_LIBRARIES = libexport.a libprofile.a libunwinder.a libproc.a libsymbol.a libsource.a \
	libopener.a libevents.a libconfig.a libperf.a libbase.a
LDADD = $(noinst_LIBRARIES) $(PROTOBUF_LIBS) $(ZLIB_LIBS) $(JANSSON_LIBS) -liberty $(ZSTD_LIBS) \
	$(CAP_LIBS) $(INIH_LIBS) $(XXHASH_LIBS) -lunistring -lm

bin_PROGRAMS =
pkglibexec_PROGRAMS =
check_PROGRAMS = $(unit_tests)
check_DATA =
unit_tests =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md NEWS.md LICENSE dev

libexport_a_SOURCES = lib/export/reply.h
libprofile_a_SOURCES = lib/profile/collector.h lib/profile/history.h lib/profile/query.h
libunwinder_a_SOURCES = lib/unwind/unwind.h
libproc_a_SOURCES = lib/proc/cgroup.h lib/proc/tasks.h
libsymbol_a_SOURCES = lib/symbol/frame.h lib/symbol/object.h
libsource_a_SOURCES = lib/source/live.h lib/source/recording.h lib/source/source.h
libopener_a_SOURCES = lib/opener/opener.h
libevents_a_SOURCES = lib/event/event.h lib/event/open.h
libconfig_a_SOURCES = lib/config/config.h
libperf_a_SOURCES = lib/perf/abi.h lib/perf/encode.h lib/perf/names.h lib/perf/record.h \
	lib/perf/sys.h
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

# A unit test is one file, tests/unit/NAME.c, unless it says otherwise.
LDADD += $(CMOCKA_LIBS)
if HAVE_CMOCKA
TESTS = $(unit_tests)
endif
AM_TESTS_ENVIRONMENT = export PERFTAP_CORPUS="$${PERFTAP_CORPUS:-$(abs_srcdir)/../shared/corpus}";
EXTRA_DIST += tests/unit/unit.h
unit_tests += tests/unit/base

include make/cli.mk
include make/daemon.mk
include make/events.mk
include make/live.mk
include make/profile.mk
include make/recording.mk
include make/softlbr.mk
include make/symbols.mk
include make/unwind.mk
include make/web.mk
include make/handoff.mk
include make/service.mk

.PHONY: test-programs tidy-flags
test-programs: all
	@$(MAKE) $(check_PROGRAMS) $(check_DATA)

tidy-flags: $(BUILT_SOURCES)
	@echo -std=gnu11 -include $(abs_builddir)/config.h -I$(abs_srcdir)/lib -I$(abs_srcdir) \
		-I$(abs_builddir)/lib -I$(abs_builddir) '-DPT_SYSCONFDIR="/etc"' \
		'-DPT_LIBEXEC_FROM_BIN="."' $(warnings)
