# Compiles one tmux. COMPILER is the base with the packages that build-tmux.sh needs.
ARG COMPILER
FROM ${COMPILER}
COPY . /src
RUN sh /src/build-tmux.sh && rm -r /src
