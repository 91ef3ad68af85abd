AC_INIT([perftap], [0.1.0])
AC_CONFIG_SRCDIR([lib/base/util.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar dist-xz no-dist-gzip -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
PKG_PROG_PKG_CONFIG

dnl PT_NEED(variable, pkg-config modules)
AC_DEFUN([PT_NEED], [PKG_CHECK_MODULES([$1], [$2], [],
	[AC_MSG_ERROR([$2 is missing; ./dev packages lists what to install])])])
dnl PT_NEED_LIB(library, function), for those without a pkg-config file
AC_DEFUN([PT_NEED_LIB], [AC_CHECK_LIB([$1], [$2], [:],
	[AC_MSG_ERROR([lib$1 is missing; ./dev packages lists what to install])])])

PT_NEED([CAP], [libcap])
PT_NEED([DW], [libdw libelf liblzma])
PT_NEED([EVENT], [libevent >= 2.1])
PT_NEED([INIH], [inih >= 53])
PT_NEED([JANSSON], [jansson])
PT_NEED([NCURSES], [ncursesw])
PT_NEED([PROTOBUF], [libprotobuf-c])
PT_NEED([SECCOMP], [libseccomp])
PT_NEED([SYSTEMD], [libsystemd])
PT_NEED([XXHASH], [libxxhash >= 0.8])
PT_NEED([ZLIB], [zlib])
PT_NEED([ZSTD], [libzstd])
PT_NEED_LIB([iberty], [cplus_demangle])
PT_NEED_LIB([pfm], [pfm_initialize])
PT_NEED_LIB([unistring], [u8_strmbtouc])

AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"],
	[AC_MSG_ERROR([protoc-c is missing; ./dev packages lists what to install])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
	[AC_MSG_WARN([cmocka is missing, so make check will run no unit tests])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CANONICAL_HOST
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_ARG_ENABLE([softlbr],
	[AS_HELP_STRING([--disable-softlbr], [leave out perftap-softlbr])])
AS_IF([test "$enable_softlbr" != no && test "$host_cpu" = x86_64],
	[PT_NEED_LIB([Zydis], [ZydisDecoderDecodeFull])])
AM_CONDITIONAL([SOFTLBR], [test "$enable_softlbr" != no])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers@<:@=LIST@:>@], [build with address,undefined or LIST])])
AS_CASE([$enable_sanitizers], [yes], [enable_sanitizers=address,undefined], [no], [enable_sanitizers=])
AS_IF([test -n "$enable_sanitizers"],
	[SANITIZER_FLAGS="-fsanitize=$enable_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_FLAGS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR_FLAGS=-Werror])
AC_SUBST([WERROR_FLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
