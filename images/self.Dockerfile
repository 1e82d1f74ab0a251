# BASE with racelab itself, for a project that is mounted at /work. docker-compose.yml runs it.
ARG BASE
FROM ${BASE}
ADD source.tar /opt/racelab/
COPY start.sh /opt/racelab/
ENV PATH=/opt/racelab:/opt/racelab/go/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/cache LANG=C.UTF-8
WORKDIR /work
ENTRYPOINT ["/bin/sh", "/opt/racelab/start.sh"]
CMD []
