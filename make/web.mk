# The HTTP server of both perftapd and perftap web.
EXTRA_LIBRARIES += libhttp.a
CLEANFILES += libhttp.a
libhttp_a_SOURCES = http/server.c http/server.h

libcli_a_SOURCES += \
	cli/web.c \
	cli/web_access.c cli/web_access.h \
	cli/web_files.h \
	cli/web_relay.c cli/web_relay.h \
	cli/web_replay.c cli/web_replay.h
nodist_libcli_a_SOURCES = cli/web_files.c

web_files = \
	cli/web/index.html cli/web/icon.svg cli/web/style.css \
	cli/web/api.js cli/web/app.js cli/web/controls.js cli/web/dom.js cli/web/downloads.js \
	cli/web/flame.js cli/web/format.js cli/web/notices.js cli/web/state.js cli/web/tables.js \
	cli/web/timeline.js cli/web/tree.js cli/web/views.js cli/web/worker.js

cli/web_files.c: cli/web_files.sh $(web_files)
	$(AM_V_GEN)$(MKDIR_P) cli && $(SHELL) $^ >$@.new && mv $@.new $@
CLEANFILES += cli/web_files.c
EXTRA_DIST += cli/web_files.sh $(web_files) cli/web/replies.d.ts

dist_man_MANS += docs/man/perftap-web.1
dist_examples_DATA += \
	conf/examples/clickhouse-bolt.sql \
	conf/examples/clickhouse-schema.sql \
	conf/examples/parca.yaml \
	conf/examples/perftap-web.service \
	conf/examples/prometheus.yml
EXTRA_DIST += docs/dashboards.md docs/dashboard.png
