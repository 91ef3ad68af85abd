# Not in noinst_LIBRARIES, which every program links.
EXTRA_LIBRARIES = libdaemon.a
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
	daemon/server.c daemon/server.h \
	daemon/socket.c daemon/socket.h \
	daemon/systemd.c daemon/systemd.h \
	daemon/worker.c daemon/worker.h
daemon_libs = libdaemon.a $(LDADD) $(EVENT_LIBS) $(SYSTEMD_LIBS)
