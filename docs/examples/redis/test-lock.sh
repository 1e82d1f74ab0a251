#!/bin/sh
# Takes a lock that expires, does some work, and expects to have the lock still.
# To see it fail, shorten the lease: --vary LEASE_MS=50,5000
set -e
redis-cli set lock mine px "${LEASE_MS:-5000}" >/dev/null
sleep 0.1
if [ "$(redis-cli get lock)" != mine ]; then
  echo "FAIL: the lock expired during the work" >&2
  exit 1
fi
