# What each task of run-shards.sh runs: one shard, and then its run as text on stdout.

# Slots count from 0, and Swarm gives slot 0 as the node's id.
case $SLOT in *[!0-9]*) SLOT=0 ;; esac
part=$((SLOT + 1))
out=/results/$part

# A task that is started again on the same node finds its volume, and goes on from there.
if [ "$1" = hunt ]; then
	shift
	racelab hunt --shard "$part/$SHARDS" --out "$out" "$@" >&2
else
	racelab sweep "$@" --shard "$part/$SHARDS" --out "$out" --resume >&2
fi
code=$?
# Red and inconclusive are verdicts, which the merge gives again. Anything else is worth another try.
case $code in 0 | 1 | 3 | 4) ;; *) exit "$code" ;; esac

# A hunt that was started again has made a second run, which has all that the first found.
cd "$out" && run=$(ls ./*/manifest.json | tail -n 1) && [ -n "$run" ] || exit 4
tar -cz "${run%/*}" | base64 | sed 's/^/run: /'
