#!/bin/sh
# Usage: bootstrap.sh ARCH >rootfs.tar
# Downloads Debian's essential packages through this host's apt and unpacks them, for bootstrap.Dockerfile
# to install. It needs no root, and writes only to a temporary directory.
set -eu
arch=$1 suite=bookworm keyring=/usr/share/keyrings/debian-archive-keyring.gpg
command -v apt-get >/dev/null || { echo "this host has no apt" >&2; exit 1; }
[ -r $keyring ] || { echo "this host lacks the package debian-archive-keyring" >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
umask 022
root=$work/root
mkdir -p "$work/lists/partial" "$root/debs/partial" "$root/etc/apt/apt.conf.d"
: >"$work/status"

# A mirror's Release file can be out of date. Its signature is still checked.
cat >"$root/etc/apt/apt.conf.d/racelab" <<'CONF'
Acquire::Check-Valid-Until "false";
Acquire::Check-Date "false";
Acquire::Languages "none";
Acquire::Retries "3";
CONF
# The host's proxies and credentials apply. Its hooks, lists and installed packages do not.
cat "$root/etc/apt/apt.conf.d/racelab" - >"$work/apt.conf" <<CONF
#clear APT::Update;
#clear DPkg;
#clear APT::Architectures;
#clear APT::Default-Release;
#clear Acquire::IndexTargets::deb::DEP-11;
APT { Architecture "$arch"; Architectures { "$arch"; }; Install-Recommends "false"; Sandbox::User "$(id -un)"; };
Dir::State { lists "$work/lists"; status "$work/status"; extended_states "$work/states"; };
Dir::Cache "$work";
Dir::Cache { archives "$root/debs"; pkgcache "lists.bin"; srcpkgcache ""; };
Dir::Etc { sourcelist "$root/etc/apt/sources.list"; sourceparts "/dev/null"; preferences "/dev/null"; preferencesparts "/dev/null"; };
Debug::NoLocking "true";
CONF
private_apt() { apt-get -c "$work/apt.conf" -qq "$@" >&2; }

# Without lists apt cannot say which of its sources is Debian's; the signature tells.
mirrors() { apt-get indextargets --format '$(REPO_URI)' "$@" 'Component: main' | awk '!seen[$0]++'; }
found=
for mirror in ${RACELAB_MIRROR:-$(mirrors 'Label: Debian'; mirrors --no-release-info)}; do
	echo "deb [signed-by=$keyring] $mirror $suite main" >"$root/etc/apt/sources.list"
	private_apt update --error-on=any && found=yes && break
done
[ "$found" ] || { echo "none of apt's sources serves Debian $suite; set RACELAB_MIRROR to one that does" >&2; exit 1; }

case $mirror in https:*) certificates=ca-certificates ;; *) certificates= ;; esac
private_apt install --download-only --yes '?essential' apt mawk usr-is-merged $certificates

for dir in bin sbin lib lib64; do
	mkdir -p "$root/usr/$dir"
	ln -s "usr/$dir" "$root/$dir"
done
for deb in "$root"/debs/*.deb; do
	dpkg-deb --fsys-tarfile "$deb" | tar -x -p --keep-directory-symlink --exclude=./usr/share/doc \
		--exclude=./usr/share/man --exclude=./usr/share/locale --exclude=./usr/share/info -C "$root"
done
tar -c --owner=0 --group=0 --numeric-owner -C "$root" .
