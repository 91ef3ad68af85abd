# Not in noinst_LIBRARIES, which every program links.
EXTRA_LIBRARIES += libdaemon.a
CLEANFILES += libdaemon.a
libdaemon_a_SOURCES = \
	daemon/bounds.h \
	daemon/check.c daemon/check.h \
	daemon/daemon.c daemon/daemon.h \
	daemon/dispatcher.c daemon/dispatcher.h \
	daemon/job.c daemon/job.h \
	daemon/loop.c daemon/loop.h \
	daemon/options.c daemon/options.h \
	daemon/reader.c daemon/reader.h \
	daemon/routes.c daemon/routes.h \
	daemon/socket.c daemon/socket.h \
	daemon/systemd.c daemon/systemd.h \
	daemon/worker.c daemon/worker.h
daemon_libs = libdaemon.a libhttp.a $(LDADD) $(EVENT_LIBS) $(SYSTEMD_LIBS)

bin_PROGRAMS += perftapd
perftapd_SOURCES = daemon/main.c
perftapd_LDADD = $(daemon_libs)
dist_man_MANS += docs/man/perftapd.8

# Under the prefix, where systemd also looks. A distribution may set these on make's command line.
systemdsystemunitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d

systemdsystemunit_DATA = systemd/perftap.service
dist_systemdsystemunit_DATA = systemd/perftap.socket
dist_sysusers_DATA = systemd/sysusers.d/perftap.conf
CLEANFILES += systemd/perftap.service
EXTRA_DIST += systemd/perftap.service.in

systemd/%.service: systemd/%.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && $(SED) 's|[@]bindir@|$(bindir)|g' $< >$@

EXTRA_DIST += docs/operations.md docs/security.md \
	tests/rig/container.py tests/rig/debian.py tests/rig/serving.py \
	tests/system/test_clients.py tests/system/test_daemon.py tests/system/test_package.py \
	tests/system/test_streams.py tests/vm/packages.txt tests/vm/test_debian_kernel.py \
	tests/workloads/wander.c
