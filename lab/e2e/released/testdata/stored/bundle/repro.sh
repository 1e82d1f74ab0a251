#!/bin/sh
# Shows the failure with Docker and a shell. It builds an image, runs each cell below in a container
# of its own, and prints failures/trials. TRIALS=N changes the number of trials.
# The cells are bash, and trials.bash is the loop that repeats them.
set -eu
cd "$(dirname "$0")"
case ${TRIALS:-1} in 0* | *[!0-9]*) echo "TRIALS must be a number from 1 up" >&2; exit 2 ;; esac

# The values of these variables were left out of this folder.
need() {
	if printenv "$1" >/dev/null; then echo "taking $1 from your environment" >&2; return; fi
	printf 'Value of %s: ' "$1" >&2
	IFS= read -r REPLY || { echo "$1 is not set; export it and run again" >&2; exit 2; }
	export "$1=$REPLY"
}
need TOKEN

# count TITLE ARGUMENTS...: runs a new container, which has a copy of this folder in /bundle.
box=
trap '[ -z "$box" ] || docker rm -fv "$box" >/dev/null 2>&1' EXIT
trap 'exit 130' INT TERM
count() {
	title=$1; shift
	box=$(docker create -i --rm --init --security-opt no-new-privileges -w /work "$@")
	docker cp . "$box:/bundle" >/dev/null
	counts=$(docker start -ai "$box")
	box=
	printf '%s: %s\n' "$title" "$counts"
}

# The stored run counted 5/10. Its most frequent failure: lost the race in trial 10
. ./image/build.sh; build_image
count 'failing command/command/plain' \
	--network none --pids-limit 2048 --memory 4096m --tmpfs /trial:exec,mode=1777,size=1024m -e TOKEN \
	"$image" bash /bundle/trials.bash "${TRIALS:-10}" <<'END'
limit=60 rerun='\b[1-9]\d* reruns?\b.* in \d'
unpack cf6ce1c2c8eeccf05f16b179415d0305d0d8bf477833f5ee9b232ad8cb1a5446 /work
steps() { run ./test.sh; }
END
