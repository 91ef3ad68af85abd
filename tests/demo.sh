#!/usr/bin/env bash
# demo.sh BUILD: a daemon on a private socket, a workload, and the live stream. Needs root.
set -euo pipefail
build=$(realpath "$1")
folder=$(mktemp -d)
started=()
finish() {
	[ ${#started[@]} = 0 ] || kill "${started[@]}" 2>/dev/null || true
	wait
	rm -rf "$folder"
}
trap finish EXIT
export PERFTAP_SOCKET=$folder/socket

cc -O2 -g -o "$folder/demo" "$(dirname "$0")/workloads/demo.c"
cat >"$folder/conf" <<-END
	[daemon]
	feed = $folder/feed
	[event cpu]
	source = cpu-clock
	freq = 499
	call-graph = auto
	[event branches]
	source = taken-branches
	branch-type = any
	optional = yes
END
"$build/perftapd" -c "$folder/conf" &
started+=($!)
until "$build/perftap" status >/dev/null 2>&1; do
	kill -0 "${started[0]}"
	sleep 0.1
done
"$folder/demo" &
started+=($!)

# Where the CPU records no branches, emulate them.
if ! "$build/perftap" report --event branches --view branches >/dev/null 2>&1 &&
	[ "$(uname -m)" = x86_64 ]; then
	"$build/perftap-softlbr" --feed "$folder/feed" -p "${started[1]}" 2>/dev/null &
	started+=($!)
fi

show() {
	printf '\n$ perftap %s\n' "$*"
	"$build/perftap" "$@"
}
show tail --view stacks --limit 6 --count 3
show tail --view branches --limit 6 --count 2 || true # Not every machine has any.
if [ -t 1 ]; then
	echo "Ctrl-C ends this. Meanwhile, try: sudo $build/perftap -s $PERFTAP_SOCKET top"
	show tail --limit 10
fi
