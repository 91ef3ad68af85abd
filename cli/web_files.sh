#!/bin/sh
# Writes a C file that holds the files named, as web_files.h declares them.
set -eu
echo '#include "cli/web_files.h"'
echo 'const struct pt_web_file pt_web_files[] = {'
for file; do
	printf '{ "%s", %d, (const unsigned char[]){\n' "${file##*/}" "$(wc -c <"$file")"
	od -An -v -tu1 "$file" | sed 's/  *\([0-9]*\)/\1,/g'
	echo '} },'
done
echo '{ NULL } };'
