# BASE with an archive unpacked into DIR. It runs nothing, so BASE needs no shell.
ARG BASE
FROM ${BASE}
ARG DIR
ADD source.tar ${DIR}/
