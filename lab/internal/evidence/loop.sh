#!/bin/sh
# Usage: loop.sh TRIALS SECONDS FILES COMMAND...
# repro.sh runs this in a container. A trial fails if the command exits badly, or is not done in SECONDS.
[ -e /bundle/loop.sh ] || { echo "this kills processes, so it runs only in the container of repro.sh" >&2; exit 2; }
trials=$1 seconds=$2 failures=0
[ -z "$3" ] || tar -xf "$3" --no-same-owner || exit
shift 3
PATH=/opt/racelab/bin:$PATH

show() { echo "$1" && tail -n 40 /trial/output | tr -d '\000-\010\013-\037' | sed 's/^/    /'; } >&2

for TRIAL in $(seq "$trials"); do
	export TRIAL TRIAL_DIR="/trial/$TRIAL" TMPDIR="/trial/$TRIAL" TMUX_TMPDIR="/trial/$TRIAL"
	mkdir "$TRIAL_DIR"
	timeout -s KILL "$seconds" "$@" </dev/null >/trial/output 2>&1
	case $? in
	0) ;;
	126 | 127) show "no count, because a program could not start:"; exit 4 ;;
	*) [ $((failures += 1)) -gt 1 ] || show "first failure, in trial $TRIAL:" ;;
	esac
	kill -s KILL -- -1 2>/dev/null # whatever the trial left running
	rm -rf "$TRIAL_DIR"
done
echo "$failures/$trials"
