have() { docker image inspect "$1" >/dev/null 2>&1; }
build() { echo "building $1" >&2; docker build -q --force-rm -t "$@" >/dev/null; }
# Leaves the image's name in $image. BASE_IMAGE takes the place of the Debian base.
build_image() {
	base=${BASE_IMAGE:-}
	for known in racelab:base-358b60f053f66fbc racelab-repro:base-358b60f053f66fbc debian:bookworm-slim; do
		if [ -z "$base" ] && have $known; then base=$known; fi
	done
	if [ -z "$base" ] && docker pull -q debian:bookworm-slim >&2; then base=debian:bookworm-slim; fi
	if [ -z "$base" ]; then # no registry answers: take Debian's packages from this host's apt
		base=racelab-repro:base-358b60f053f66fbc
		sh image/base/bootstrap.sh "$(docker version -f '{{.Server.Arch}}')" >image/base/rootfs.tar
		build $base image/base
		rm image/base/rootfs.tar
	fi
	image="$base"
}
