# racelab images self              # once: builds the image, with no registry
# docker-compose run --rm sweep
#
# Sweeps the project in this directory on this machine's engine, keeps results/, and exits with the sweep's code.
# Copy this file into your own project. It runs nightly.yaml, scenarios/nightly.yaml, or the file in RACELAB_SWEEP.
# The engine's socket gives the container root's power over the host.
services:
  sweep:
    image: racelab:self
    init: true
    environment:
      CI:
      GOPROXY:
      RACELAB_MIRROR:
      RACELAB_SWEEP:
    volumes:
      - .:/work
      - ${RACELAB_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - cache:/cache

volumes:
  cache:
