#!/bin/sh
# Runs racelab in its own image, as the owner of the project in /work.
set -eu

# No arguments, or flags alone, are the sweep's.
case ${1:--} in
-h | --help | --version) ;;
-*)
	file=${RACELAB_SWEEP:-nightly.yaml}
	[ -n "${RACELAB_SWEEP:-}" ] || [ -e "$file" ] || [ ! -e "scenarios/$file" ] || file=scenarios/$file
	if [ ! -e "$file" ]; then
		echo "racelab: the project has no $file; write that sweep file, or name another in RACELAB_SWEEP" >&2
		exit 2
	fi
	set -- sweep "$file" "$@"
	;;
esac

# Under a rootless engine the owner is root here.
user=$(stat -c %u .) group=$(stat -c %g .) socket=/var/run/docker.sock
mkdir -p "$HOME"
[ "$(id -u)" = 0 ] && [ "$user" != 0 ] || exec racelab "$@"
[ "$(stat -c %u "$HOME")" = "$user" ] || chown -R "$user:$group" "$HOME"
[ -e "$socket" ] || socket=.
exec setpriv --reuid "$user" --regid "$group" --groups "$(stat -c %g "$socket")" racelab "$@"
