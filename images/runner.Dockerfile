# BASE with an ordinary user, as on a CI runner. Root shares that user's home, so trials find what a setup leaves there.
ARG BASE
FROM ${BASE}
COPY setup.sh /usr/local/sbin/racelab-setup
RUN set -e; \
    echo 'runner:x:1001:1001:runner:/home/runner:/bin/bash' >>/etc/passwd; \
    echo 'runner:x:1001:' >>/etc/group; \
    mkdir -p /home/runner; cp -a /root/. /home/runner; rm -r /root; ln -s /home/runner /root; \
    chmod 755 /home/runner /usr/local/sbin/racelab-setup; chown -R runner: /home/runner; \
    git config --system safe.directory '*'; \
    echo 7261636c61627261636c616272616365 >/etc/machine-id
