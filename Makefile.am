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

EXTRA_DIST = README.md NEWS.md LICENSE dev setup.cfg .clang-format .clang-tidy docs debian
CLEANFILES =

include lib/sources.mk

# Each program is a main file and a library, which the tests link too.
noinst_LIBRARIES = $(core_libraries) libhttp.a libdaemon.a libopenerd.a libindexer.a libcli.a
LDADD = $(core_libraries) $(PROTOBUF_LIBS) $(ZLIB_LIBS) $(JANSSON_LIBS) -liberty $(ZSTD_LIBS) \
	$(CAP_LIBS) $(INIH_LIBS) $(XXHASH_LIBS) -lunistring -lm $(CMOCKA_LIBS)
bin_PROGRAMS = perftapd perftap
pkglibexec_PROGRAMS = perftap-opener perftap-indexer

libhttp_a_SOURCES = http/server.c http/server.h

perftapd_SOURCES = daemon/main.c
perftapd_LDADD = libdaemon.a libhttp.a $(LDADD) $(EVENT_LIBS) $(SYSTEMD_LIBS)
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

perftap_opener_SOURCES = privsep/opener_main.c
perftap_opener_LDADD = libopenerd.a $(LDADD)
libopenerd_a_SOURCES = \
	privsep/opener.c privsep/opener.h \
	privsep/opener_scan.c privsep/opener_scan.h

perftap_indexer_SOURCES = privsep/indexer/main.c
perftap_indexer_LDADD = libindexer.a $(LDADD) $(DW_LIBS) $(SECCOMP_LIBS)
libindexer_a_SOURCES = \
	privsep/cfi/aarch64.c \
	privsep/cfi/compile.c privsep/cfi/compile.h \
	privsep/cfi/elf.c privsep/cfi/elf.h \
	privsep/cfi/entries.c privsep/cfi/entries.h \
	privsep/cfi/go.c privsep/cfi/go.h \
	privsep/cfi/program.c privsep/cfi/program.h \
	privsep/cfi/reader.h \
	privsep/cfi/target.h \
	privsep/cfi/x86_64.c \
	privsep/indexer/confine.c \
	privsep/indexer/draft.c privsep/indexer/draft.h \
	privsep/indexer/dwarf.c \
	privsep/indexer/image.c privsep/indexer/image.h \
	privsep/indexer/kallsyms.c privsep/indexer/kallsyms.h \
	privsep/indexer/plt.c \
	privsep/indexer/serve.c privsep/indexer/serve.h

perftap_SOURCES = cli/main.c
perftap_LDADD = libcli.a libhttp.a $(LDADD) $(EVENT_LIBS) $(NCURSES_LIBS)
libcli_a_SOURCES = \
	cli/backend.c cli/backend.h \
	cli/child.c cli/child.h \
	cli/client.c cli/client.h \
	cli/command.h \
	cli/compare.c cli/compare.h \
	cli/diff.c \
	cli/grid.c cli/grid.h \
	cli/json.c cli/json.h \
	cli/keys.c cli/keys.h \
	cli/local.c \
	cli/options.c \
	cli/output.c cli/output.h \
	cli/page.c cli/page.h \
	cli/relatives.c cli/relatives.h \
	cli/remote.c \
	cli/render.c cli/render.h \
	cli/report.c \
	cli/screen.c cli/screen.h \
	cli/status.c \
	cli/tail.c \
	cli/top.c cli/top.h \
	cli/top_draw.c \
	cli/web.c \
	cli/web_access.c cli/web_access.h \
	cli/web_files.h \
	cli/web_relay.c cli/web_relay.h \
	cli/web_replay.c cli/web_replay.h

web_files = \
	cli/web/index.html cli/web/icon.svg cli/web/style.css \
	cli/web/api.js cli/web/app.js cli/web/controls.js cli/web/dom.js cli/web/downloads.js \
	cli/web/flame.js cli/web/format.js cli/web/notices.js cli/web/state.js cli/web/tables.js \
	cli/web/timeline.js cli/web/tree.js cli/web/views.js cli/web/worker.js
nodist_libcli_a_SOURCES = cli/web_files.c
CLEANFILES += cli/web_files.c
EXTRA_DIST += cli/web cli/web_files.sh
cli/web_files.c: cli/web_files.sh $(web_files)
	$(AM_V_GEN)$(MKDIR_P) cli && $(SHELL) $^ >$@.new && mv $@.new $@

dist_man_MANS = docs/man/perftap.1 docs/man/perftap-web.1 docs/man/perftap.conf.5 \
	docs/man/perftapd.8

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = cli/completion/perftap

pkgsysconfdir = $(sysconfdir)/perftap
dist_pkgsysconf_DATA = conf/perftap.conf
examplesdir = $(docdir)/examples
dist_examples_DATA = \
	conf/examples/clickhouse-bolt.sql \
	conf/examples/clickhouse-schema.sql \
	conf/examples/compiler-profile.conf \
	conf/examples/frame-pointers.conf \
	conf/examples/io.conf \
	conf/examples/parca.yaml \
	conf/examples/perftap-web.service \
	conf/examples/prometheus.yml \
	conf/examples/stalls.conf

# Under the prefix, where systemd also looks. A distribution may set these on make's command line.
systemdsystemunitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
systemdsystemunit_DATA = systemd/perftap.service
dist_systemdsystemunit_DATA = systemd/perftap.socket
dist_sysusers_DATA = systemd/sysusers.d/perftap.conf
CLEANFILES += $(systemdsystemunit_DATA)
EXTRA_DIST += systemd/perftap.service.in systemd/perftap-softlbr@.service.in
systemd/%.service: systemd/%.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && $(SED) 's|[@]bindir@|$(bindir)|g' $< >$@

if SOFTLBR
bin_PROGRAMS += perftap-softlbr
dist_man_MANS += docs/man/perftap-softlbr.1
systemdsystemunit_DATA += systemd/perftap-softlbr@.service
if X86_64
noinst_LIBRARIES += libsoftlbr.a
perftap_softlbr_SOURCES = softlbr/main.c
perftap_softlbr_LDADD = libsoftlbr.a $(LDADD) -lZydis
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
else
perftap_softlbr_SOURCES = softlbr/unsupported.c
endif
endif

include tests/programs.mk
