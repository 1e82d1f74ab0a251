#!/bin/sh
# Usage, in the guest: engine.sh docker|podman|docker-rootless|podman-rootless
# Starts an engine with Debian's defaults, and prints the path of its socket.
set -eu

# Rootless networking wants an interface and a route to copy, though they lead nowhere.
if [ ! -e /sys/class/net/nowhere ]; then
	ip link add nowhere up type dummy
	ip address add 192.0.2.2/24 dev nowhere
	ip route add default via 192.0.2.1
	echo nameserver 192.0.2.1 >/etc/resolv.conf
fi

as_user() {
	loginctl enable-linger user
	systemctl start user@1000
	runuser -u user -- env XDG_RUNTIME_DIR=/run/user/1000 "$@"
}

case $1 in
docker)
	socket=/run/docker.sock
	systemctl start docker
	;;
podman)
	socket=/run/podman/podman.sock
	systemctl start podman.socket
	;;
docker-rootless)
	socket=/run/user/1000/docker.sock
	modprobe -a nf_tables overlay
	as_user systemd-run --user --quiet --unit=docker --property=Delegate=yes --setenv=PATH=/usr/sbin:/usr/bin \
		/usr/share/docker.io/contrib/dockerd-rootless.sh
	;;
podman-rootless)
	socket=/run/user/1000/podman/podman.sock
	as_user systemctl --user start podman.socket
	;;
esac
timeout 600 sh -c "until docker --host unix://$socket version >/dev/null 2>&1; do sleep 2; done"
echo $socket
