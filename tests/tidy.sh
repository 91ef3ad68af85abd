#!/usr/bin/env bash
# tidy.sh FILE FLAGS: runs clang-tidy on one file, unless it has passed as it is, headers and all.
# The path-sensitive analyser is for source only.
set -euo pipefail
checks=
[[ $1 != tests/* ]] || checks='-clang-analyzer-*'
read -ra flags <<<"$2"
sum=$({ clang -E -C -dD "${flags[@]}" "$1" && clang-tidy --version && cat .clang-tidy "$0"; } | sha256sum)
passed=build/tidy/${sum%% *}
[ ! -e "$passed" ] || exit 0
clang-tidy --quiet --checks="$checks" "$1" -- "${flags[@]}" 2> >(grep -v ' generated\.$' >&2)
install -D /dev/null "$passed"
