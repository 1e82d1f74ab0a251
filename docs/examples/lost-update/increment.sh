#!/bin/sh
set -e
count=$(cat "$1")
echo $((count + 1)) >"$1.$$"
mv "$1.$$" "$1"
