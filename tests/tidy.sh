#!/usr/bin/env bash
# tidy.sh FILE FLAGS: runs clang-tidy on one file. The path-sensitive analyser is for source only.
set -euo pipefail
checks=
[[ $1 != tests/* ]] || checks='-clang-analyzer-*'
read -ra flags <<<"$2"
clang-tidy --quiet --checks="$checks" "$1" -- "${flags[@]}" 2> >(grep -v ' generated\.$' >&2)
