# All of perftap but its main file, for the unit tests too. It is no part of LDADD.
EXTRA_LIBRARIES = libcli.a
CLEANFILES += libcli.a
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
	cli/top.c cli/top.h cli/top_draw.c
cli_libs = libcli.a libhttp.a $(LDADD) $(EVENT_LIBS) $(NCURSES_LIBS)

bin_PROGRAMS += perftap
perftap_SOURCES = cli/main.c
perftap_LDADD = $(cli_libs)
perftap_DEPENDENCIES = libcli.a libhttp.a $(noinst_LIBRARIES)

unit_tests += tests/unit/cli
tests_unit_cli_LDADD = $(cli_libs)
tests_unit_cli_DEPENDENCIES = $(perftap_DEPENDENCIES)

dist_man_MANS += docs/man/perftap.1
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = cli/completion/perftap
EXTRA_DIST += docs/tour.md tests/rig/terminal.py tests/system/test_cli.py \
	tests/system/test_top.py tests/workloads/toucher.c
