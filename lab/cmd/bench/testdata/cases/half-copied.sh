#!/bin/bash
# Takes a file's existence for a sign that its copy is complete.
cd "$(mktemp -d)" || exit 2
seq 1000 >built
if [ "$1" = fixed ]; then
	(cp built draft && mv draft published) &
else
	cp built published &
fi
until [ -e published ]; do sleep 0.03; done
cmp -s built published || { echo "the published file is cut short" >&2; exit 1; }
