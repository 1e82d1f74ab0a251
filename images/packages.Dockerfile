# BASE with Debian packages added.
ARG BASE
FROM ${BASE}
ARG PACKAGES
ARG IMAGE_USER
USER 0
RUN ["/bin/sh", "-ec", "if ! command -v apt-get; then \
        [ \"$PACKAGES\" = tmux ] && command -v tmux && exit; \
        echo 'the image has no apt-get to add packages with'; exit 1; \
    fi; \
    apt-get update -qq; \
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $PACKAGES; \
    apt-get clean; rm -rf /var/lib/apt/lists/*"]
USER ${IMAGE_USER:-0}
