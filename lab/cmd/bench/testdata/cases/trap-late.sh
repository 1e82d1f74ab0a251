#!/bin/bash
# Signals a service that may not have installed its handler yet.
dir=$(mktemp -d)
dash -c 'trap "echo >$0/saved; exit" TERM; echo >"$0/ready"; while :; do sleep 0.02; done' "$dir" >/dev/null &
if [ "$1" = fixed ]; then
	until [ -e "$dir/ready" ]; do sleep 0.02; done
else
	sleep 0.06
fi
kill $!
wait $!
[ -e "$dir/saved" ] || { echo "the service did not save its state" >&2; exit 1; }
