EXTRA_DIST += systemd/perftap-softlbr@.service.in docs/compilers.md docs/softlbr.md

if SOFTLBR
bin_PROGRAMS += perftap-softlbr
dist_man_MANS += docs/man/perftap-softlbr.1
systemdsystemunit_DATA += systemd/perftap-softlbr@.service
CLEANFILES += systemd/perftap-softlbr@.service
if X86_64
perftap_softlbr_SOURCES = softlbr/main.c
perftap_softlbr_LDADD = $(softlbr_libs)
else
perftap_softlbr_SOURCES = softlbr/unsupported.c
perftap_softlbr_LDADD = libbase.a -lunistring
endif

if X86_64
EXTRA_LIBRARIES += libsoftlbr.a
CLEANFILES += libsoftlbr.a
libsoftlbr_a_SOURCES = \
	softlbr/cpu.h \
	softlbr/decode.c softlbr/decode.h \
	softlbr/emulator.c softlbr/emulator.h \
	softlbr/gather.c softlbr/gather.h \
	softlbr/maps.c softlbr/maps.h \
	softlbr/memory.c softlbr/memory.h \
	softlbr/native.c softlbr/native.h \
	softlbr/output.c softlbr/output.h \
	softlbr/pace.c softlbr/pace.h \
	softlbr/sampler.c softlbr/sampler.h \
	softlbr/status.c softlbr/status.h \
	softlbr/stop.c softlbr/stop.h \
	softlbr/target.c softlbr/target.h \
	softlbr/watch.c softlbr/watch.h
softlbr_libs = libsoftlbr.a libopener.a libperf.a libbase.a -lZydis $(XXHASH_LIBS) -lunistring

unit_tests += tests/unit/softlbr
tests_unit_softlbr_LDADD = $(softlbr_libs) $(CMOCKA_LIBS)
check_PROGRAMS += tests/tools/stepper
tests_tools_stepper_LDADD = $(softlbr_libs)
endif
endif
