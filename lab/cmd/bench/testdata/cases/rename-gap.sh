#!/bin/bash
# Rotates a file in two steps, between which a reader finds none.
cd "$(mktemp -d)" || exit 2
echo old >config
echo new >next
if [ "$1" = fixed ]; then
	(ln config backup && mv next config) &
else
	(mv config backup && mv next config) &
fi
sleep 0.08
grep -qE 'old|new' config || { echo "there is no config" >&2; exit 1; }
wait
