#!/bin/bash
# Starts a worker, and takes it for granted a moment later that the worker has the lock.
dir=$(mktemp -d)
flock "$dir/lock" sleep 30 >/dev/null &
trap 'kill $!' EXIT
if [ "$1" = fixed ]; then
	while flock -n "$dir/lock" true && ((SECONDS < 8)); do sleep 0.02; done
else
	sleep 0.1
fi
! flock -n "$dir/lock" true || { echo "a second worker got the lock" >&2; exit 1; }
