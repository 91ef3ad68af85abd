libopener_a_SOURCES += \
	lib/opener/files.c lib/opener/files.h \
	lib/opener/find.c lib/opener/find.h \
	lib/opener/outline.c lib/opener/outline.h \
	lib/opener/roots.c lib/opener/roots.h
