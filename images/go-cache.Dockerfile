# BASE with the commonest standard packages compiled, or a container's first trial to run `go build` would take far longer than the rest.
ARG BASE
FROM ${BASE}
RUN /opt/racelab/go/bin/go build flag fmt log net os/exec os/signal testing && chown -R runner: /home/runner
