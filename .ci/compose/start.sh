#!/bin/sh
# Builds racelab from the mounted checkout, and runs it with the given arguments.
set -eu
export PATH="/host/go/bin:/usr/local/go/bin:/usr/bin:/usr/sbin:$PATH" HOME=/cache GOPATH=/cache/go
# The checkout belongs to the host's user, and git distrusts another's.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=/work

if [ -d /host/etc ]; then
	mkdir -p /tmp /var/lib/dpkg /var/lib/apt/lists /var/cache/apt
	chmod 1777 /tmp
	: >/var/lib/dpkg/status
	for name in alternatives apt ca-certificates dpkg group ld.so.cache passwd pki ssl; do
		ln -sfn "/host/etc/$name" "/etc/$name"
	done
fi

if ! command -v go >/dev/null; then
	echo "racelab: there is no Go under the host's /usr; set GOROOT, or use the service sweep-golang" >&2
	exit 4
fi
go build -buildvcs=false -o /cache/racelab ./lab/cmd/racelab || exit 4

# Flags alone are the nightly sweep's.
case ${1:--} in -*) set -- sweep scenarios/nightly.yaml "$@" ;; esac

# The shell outlives a signal, so that what racelab wrote as root is handed back to the checkout's owner.
trap : INT TERM HUP
touch /tmp/started
code=0
/cache/racelab "$@" || code=$?
[ "$(stat -c %u .)" = 0 ] || find . -user 0 -newer /tmp/started -exec chown -h "$(stat -c %u:%g .)" {} + || true
exit "$code"
