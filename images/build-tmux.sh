#!/bin/sh
# Builds a static tmux into /opt from source.tar, or else from the first line of tmux.pins that can be fetched.
set -eu
cd "$(dirname "$0")"

fetch() {
	while read -r _ sha256 source; do
		case $source in
		*://*) urls=$source ;;
		*) urls=$(apt-get indextargets --no-release-info --format "\$(REPO_URI)$source" | uniq) ;;
		esac
		for url in $urls; do
			/usr/lib/apt/apt-helper download-file "$url" "$PWD/source.tar" "SHA256:$sha256" </dev/null && return
			rm -f source.tar
		done
	done <tmux.pins
	echo "no pinned source of this tmux could be fetched; give --tmux a tarball or a checkout" >&2
	return 1
}
[ -f source.tar ] || fetch
sha256=$(sha256sum source.tar | cut -d' ' -f1)

mkdir tree
tar -x -f source.tar --no-same-owner -C tree
cd tree
[ -f tmux.c ] || cd ./*/
[ -f tmux.c ] || { echo "this is not tmux's source: it has no tmux.c" >&2; exit 1; }
[ -f configure ] || sh autogen.sh
options=--enable-static
sh configure $options
make -j"$(nproc)"

# Even a static tmux reads terminal descriptions and a UTF-8 locale from files, which an image may lack.
# They go beside it, and its built-in paths are pointed there (same lengths), so no file of an image is replaced.
mkdir -p /opt/racelab/bin /opt/racelab/lc
cp -RL /lib/terminfo /opt/terminfo
cp -RL /usr/lib/locale/C.utf8 /opt/racelab/lc/
strip tmux
LC_ALL=C sed 's|/etc/terminfo|/opt/terminfo|g; s|/usr/lib/locale|/opt/racelab/lc|g' tmux >/opt/racelab/bin/tmux
chmod 755 /opt/racelab/bin/tmux
# A login shell in a pane resets PATH.
ln -s /opt/racelab/bin/tmux /usr/local/bin/tmux
tmux -V
echo "configure $options; source sha256 $sha256" >/opt/racelab/tmux-build
