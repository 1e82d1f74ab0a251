# docker-compose run --rm sweep
#
# Runs the nightly sweep against this machine's engine, keeps results/, and exits with the sweep's code.
# The engine's socket gives the container root's power over the host: see docs/nightly.md.
x-racelab: &racelab
  entrypoint: [/bin/sh, /work/.ci/compose/start.sh]
  command: [sweep, scenarios/nightly.yaml]
  working_dir: /work
  init: true
  environment:
    TINI_KILL_PROCESS_GROUP: "1" # a stop reaches racelab, which saves what it measured
    CI:
    GOPROXY:
    RACELAB_MIRROR:

services:
  # Needs no registry: the image is empty, and borrows a Linux host's Go, git and apt, read-only.
  sweep:
    <<: *racelab
    build: .ci/compose
    volumes:
      - .:/work
      - ${RACELAB_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - cache:/cache
      - /usr:/usr:ro
      - /etc:/host/etc:ro
      - ${GOROOT:-/usr}:/host/go:ro

  # For Docker Desktop, or a host without Go.
  sweep-golang:
    <<: *racelab
    image: golang:1.26
    profiles: [registry]
    volumes:
      - .:/work
      - ${RACELAB_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - cache:/cache

volumes:
  cache:
