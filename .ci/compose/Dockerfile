# Only the links that lead into the host's /usr, which docker-compose.yml mounts.
FROM scratch
COPY root/ /
