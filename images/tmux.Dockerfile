# BASE with the tmux of the image TMUX added. It runs nothing, so BASE needs no shell.
ARG BASE
ARG TMUX
FROM ${TMUX} AS tmux
FROM ${BASE}
COPY --from=tmux /opt /opt
COPY --from=tmux /usr/local/bin /usr/local/bin
ENV PATH=/opt/racelab/bin:${PATH}
