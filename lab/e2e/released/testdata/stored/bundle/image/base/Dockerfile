# The base where no registry answers. bootstrap.sh writes rootfs.tar.
FROM scratch
ADD rootfs.tar /
RUN set -e; export DEBIAN_FRONTEND=noninteractive; \
    printf 'path-exclude /usr/share/%s/*\n' doc man locale info >/etc/dpkg/dpkg.cfg.d/racelab; \
    printf '%s\n' 'path-include /usr/share/doc/*/copyright' 'path-include /usr/share/man/man[0-9]' force-unsafe-io \
        >>/etc/dpkg/dpkg.cfg.d/racelab; \
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d; \
    touch /var/lib/dpkg/status; \
    dpkg --install --force-depends /debs/base-passwd_*.deb; \
    dpkg --install --force-depends /debs/*.deb; \
    rm -r /debs
CMD ["bash"]
