#!/bin/sh
# Usage: run-shards.sh IMAGE SHARDS DIR {SWEEP_FILE [FLAG...] | hunt [FLAG...] -- COMMAND...}
#
# Runs the shards of a sweep or a hunt as a Swarm replicated job, and collects their runs into DIR, for `racelab merge DIR`.
# Run it on a manager. Every node needs IMAGE, which has racelab on PATH and the project as its working directory.
set -eu
[ $# -ge 4 ] || { sed -n '2s/^# //p' "$0" >&2; exit 2; }
image=$1 shards=$2 dir=$3
shift 3
job=${JOB:-racelab-$(date +%Y%m%d-%H%M%S)-$$}
retries=2
# Shards on one node would disturb each other's timings.
at_once=${AT_ONCE:-$(docker node ls --quiet | wc -l)}
mkdir -p "$dir"

service=$(docker service create --detach --name "$job" --no-resolve-image --init \
	--mode replicated-job --replicas "$shards" --max-concurrent "$at_once" \
	--restart-condition on-failure --restart-max-attempts "$retries" --restart-delay 1s \
	--env 'SLOT={{.Task.Slot}}' --env "SHARDS=$shards" \
	--mount "type=bind,source=${RACELAB_SOCKET:-/var/run/docker.sock},target=/var/run/docker.sock" \
	--mount "type=volume,source=$job,target=/results" \
	--entrypoint sh "$image" -c "$(cat "$(dirname "$0")/shard.sh")" shard.sh "$@")

clean_up() {
	docker service rm "$service" >/dev/null
	# The containers of a job's completed tasks can outlive the service, and they keep the volume busy.
	for _ in $(seq 30); do
		for left in $(docker ps --all --quiet --filter "label=com.docker.swarm.service.id=$service"); do
			docker rm --force "$left" >/dev/null 2>&1 || true
		done
		docker volume rm --force "$job" >/dev/null 2>&1 && return
		sleep 1
	done
	echo "the volume $job is still busy; remove it with: docker volume rm $job" >&2
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

tasks() { docker service ps --format '{{.ID}} {{.Name}} {{.CurrentState}}' "$service"; }

# A shard is settled once it is complete, or has used up its retries.
settled() {
	tasks | awk -v retries="$retries" '
		$3 == "Complete" || $3 ~ /Failed|Rejected/ && ++failures[$2] > retries { done[$2] }
		END { for (shard in done) count++; print count + 0 }'
}

deadline=$(($(date +%s) + ${WAIT_SECONDS:-21600}))
while [ "$(settled)" -lt "$shards" ] && [ "$(date +%s)" -lt "$deadline" ]; do sleep 1; done

# The logs reach the manager from every node, so no storage need be shared.
tasks | while read -r task name state; do
	echo "$name: $state" >&2
	docker service logs --raw "$task" >"$dir/$task.log" 2>&1 </dev/null || true
	case $state in Complete*) sed -n 's/^run: //p' "$dir/$task.log" | base64 -d | tar -xz -C "$dir" || echo "$name: its run was lost" >&2 ;; esac
done
