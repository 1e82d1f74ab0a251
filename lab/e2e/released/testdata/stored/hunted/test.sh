#!/bin/bash
exec 3>"$TRIAL_DIR/journal"
before=${EPOCHREALTIME/./}
echo entry >&3
((${EPOCHREALTIME/./} - before < 400000)) || { echo "the write was late" >&2; exit 1; }
