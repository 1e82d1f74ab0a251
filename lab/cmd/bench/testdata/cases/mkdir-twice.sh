#!/bin/bash
# Two jobs each look for a directory, and then make it.
dir=$(mktemp -d)
job() { [ -d "$dir/cache" ] || mkdir $flag "$dir/cache"; }
[ "$1" = fixed ] && flag=-p
job &
first=$!
sleep 0.06
job && wait $first || { echo "a job could not make the cache" >&2; exit 1; }
