# No program at all. `racelab doctor` runs the agent in it, so that it can check an engine that has no base yet.
FROM scratch
COPY Dockerfile /
