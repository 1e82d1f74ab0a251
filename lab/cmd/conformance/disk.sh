#!/bin/sh
# Usage: disk.sh ARCH [MIRROR]
# Writes a Debian guest's disk, kernel and initrd into the current directory.
set -eu
arch=$1 mirror=${2:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main' | head -n 1)}
[ "$mirror" ] || { echo "apt knows no Debian mirror; run apt-get update, or name one with -mirror" >&2; exit 1; }

mkdir -p overlay/etc/initramfs-tools/conf.d overlay/etc/systemd/system
echo MODULES=list >overlay/etc/initramfs-tools/conf.d/small
# The guest has no network. Its one way in is a serial port, which only the owner of qemu can reach.
cat >overlay/etc/systemd/system/way-in.service <<'UNIT'
[Unit]
After=multi-user.target dev-virtio\x2dports-ssh.device
Requires=dev-virtio\x2dports-ssh.device
[Service]
RuntimeDirectory=sshd
ExecStart=sh -c 'exec /usr/sbin/sshd -i -f /dev/null -o PermitRootLogin=yes -o PermitEmptyPasswords=yes -o LoginGraceTime=0 <>/dev/virtio-ports/ssh >&0'
[Install]
WantedBy=graphical.target
UNIT

# shellcheck disable=SC2016 # the hooks' $1 is the guest's root
mmdebstrap --variant=apt --architectures="$arch" --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
	--aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' \
	--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--include="linux-image-cloud-$arch,initramfs-tools,zstd,systemd-sysv,udev,dbus-user-session,openssh-server,procps,iproute2" \
	--include=docker.io,docker-cli,apparmor,podman,crun,nftables,uidmap,rootlesskit,slirp4netns,passt \
	--essential-hook='sync-in overlay /' \
	--essential-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
	--customize-hook='chroot "$1" sh -ec "
		passwd --delete root
		useradd --create-home --uid 1000 user
		echo guest >/etc/hostname
		rm -f /etc/systemd/system/*.target.wants/ssh* /etc/systemd/system/*.wants/docker* /etc/systemd/system/*.wants/podman*
		rm -f /etc/systemd/system/*.wants/containerd* /etc/systemd/system/timers.target.wants/*
		systemctl enable way-in"' \
	trixie root.tar "deb $mirror trixie main"

fakeroot sh -ec 'mkdir root; tar -xpf root.tar --numeric-owner -C root; /sbin/mke2fs -q -t ext4 -d root disk 8G'
cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
rm -rf overlay root root.tar
