#!/bin/bash
# Usage: trials.bash TRIALS <CELL
# repro.sh runs this in a container. CELL defines `steps`, and may set what follows. This prints failures/trials.
limit=60       # seconds for a trial; one that takes longer has failed
load=0         # busy processes beside the trials
beside=        # a command that runs beside them, over and over
match=         # a failure counts only if its output has this
rerun=         # a pass counts as a failure if its output has this
may_not_start= # exit 126 or 127 is the failure itself, and not a missing program
before_all() { :; }
before_each() { :; }
after_each() { :; }

# The words that a cell is written in.
run() { (exec -- "$@"); code=$?; return $code; }
capture() { # run, with the trimmed stdout in OUTPUT; a pipe would wait for daemons
	((++captures))
	run "$@" >"$lab/stdout$captures"
	read -rd '' OUTPUT <"$lab/stdout$captures"
	[ -z "$OUTPUT" ] || printf '%s\n' "$OUTPUT"
	return $code
}
keep() { capture "${@:2}"; export "$1=$OUTPUT"; return $code; }
poll() { # MILLISECONDS PAUSE: until `probe` holds
	local end=$((${EPOCHREALTIME/[.,]/} + $1 * 1000))
	until probe; do ((${EPOCHREALTIME/[.,]/} < end)) || return 1; sleep "$2"; done
}
fail() { failed=1; [ $# = 0 ] || printf '%s\n' "$1"; ((code != 126 && code != 127)) || : >"$lab/unstarted"; }
unpack() { mkdir -p "$2" && tar -xf "/bundle/store/$1" -C "$2" --no-same-owner; }

phase() { local failed=; "$1" || fail; [ -z "$failed" ]; }
trial() { # a hook that fails makes the trial an error
	trap 'phase after_each || echo error >"$lab/result"' EXIT
	phase before_each && echo failed >"$lab/result" && phase steps && echo passed >"$lab/result"
}
enter() {
	export TRIAL=$1 TRIAL_DIR=/trial/$2 TMPDIR=${tmp:-/trial/$2} TMUX_TMPDIR=${tmux_tmp:-/trial/$2}
	rm -rf "$lab" && mkdir "$lab" "$TRIAL_DIR" && echo error >"$lab/result"
}
# Lines that name a test which did not fail are left out.
printed() { grep -avE '^ *(=== |--- (PASS|SKIP): )|::.* (PASSED|SKIPPED)' "$lab/output" | grep -aPzq -e "$1"; }
show() { echo "$1"; tail -n 8 "$lab/output" | cat -v | cut -c -200 | sed 's/^/    /'; } >&2
give_up() { show "no count, because $1"; exit 4; }

lab=/trial/lab PATH=/racelab/bin:$PATH
set -e; eval "$(cat)"; set +e
tmp=$TMPDIR tmux_tmp=$TMUX_TMPDIR
enter 0 setup
phase before_all >"$lab/output" 2>&1 || give_up "before_all failed:"
[ ! -d "$TMUX_TMPDIR/tmux-$UID" ] || tmux_tmp=$TMUX_TMPDIR
{ declare -p lab; declare -f; echo trial; } >/trial/trial.bash
for _ in $(seq "$load"); do while :; do :; done & done
[ -z "$beside" ] || while :; do sh -c "$beside"; done >/dev/null 2>&1 &

declare -A count=([passed]=0 [failed]=0 [other]=0 [error]=0)
for number in $(seq "$1"); do
	enter "$number" "$number"
	timeout -k 1 "$limit" bash /trial/trial.bash >"$lab/output" 2>&1 &
	wait $! 2>/dev/null
	# shellcheck disable=SC2046 # what the trial left running, one pid a word
	kill -KILL -- -$! $(grep -lsxzF "TRIAL_DIR=$TRIAL_DIR" /proc/[0-9]*/environ | cut -d/ -f3) 2>/dev/null
	[ ! -e "$lab/unstarted" ] || [ "$may_not_start" ] || give_up "a program could not start:"
	result=$(<"$lab/result")
	if [ "$result" = passed ] && [ "$rerun" ] && printed "$rerun"; then result=failed; fi
	if [ "$result" = failed ] && [ "$match" ] && ! printed "$match"; then result=other; fi
	if [ "$result" = failed ] && ((count[failed] == 0)); then show "first failure, in trial $number:"; fi
	((++count[${result:-error}]))
	rm -rf "$TRIAL_DIR"
done
((count[error] < $1)) || give_up "no trial got through its hooks:"
((count[error] == 0)) || echo "errors, not counted: ${count[error]}" >&2
((count[other] == 0)) || echo "other failures, which do not match: ${count[other]}" >&2
echo "${count[failed]}/$(($1 - count[error]))"
