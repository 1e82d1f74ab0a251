# An image for run-shards.sh. From the repository's root:
#   docker build -f docs/examples/swarm/Dockerfile -t racelab-shard .
FROM golang:1.26
WORKDIR /work
# With .git, so that a shard can build the baseline's own commit.
COPY . .
RUN go install ./lab/cmd/racelab
