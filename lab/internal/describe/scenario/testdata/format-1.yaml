# Every key of format 1. Later versions must go on reading this file as it is.
format: 1
name: every-key
about: Uses every key once.
matrix:
  - {cpus: [none, .50], load: '0,4', vary: {SHELL: [/bin/bash, /bin/dash]}}
  - image: debian:12
    cores: 1
    gomaxprocs: 2
    shim: late-kill
    hold: ['call=write,for=200ms', 'call=execve,program=bash,for=0.05s']
    vary: LANG=C,C.UTF-8
tmux: 3.3a
trials: 20
timeout: 1m30s
files: .
max-copy: 2GiB
fresh_copy: true
programs: {server: cmd/server}
package: [python3, curl]
setup: |
  make
  make install
env: {VERSION: 3.10, ENABLED: no, MODE: 0755}
private_env: [TOKEN, USER=me]
beside: yes >/dev/null
network: false
memory: 512m
processes: 100
temp_size: 1.5GiB
match: 'refused|reset'
read_junit: $TRIAL_DIR/*.xml
fail_on_leftovers: true
before_all:
  - shell: server --daemon >/tmp/log
before_each:
  - {run: [printf, $HOME], keep: WORD, dir: sub, mark: ready}
after_each:
  - {run: 'rm -f "$TRIAL_DIR/a b"', exit: any}
arms:
  naive:
    about: The first arm.
    expect:
      - {when: {load: 4}, then: {at_least: 0.5}}
      - {when: {vary: {SHELL: /bin/dash}}, then: fails}
      - at_most: 7%
    steps:
      - together:
          - run: ./writer
          - - pause: 5ms
            - {file: $TRIAL_DIR/out, want: non-empty, matches: ^ok, keep: TEXT, keep_going: true}
      - run: ./reader ${TEXT}s
        exit: 3
        want: $WORD
        outcomes: {'': empty}
        otherwise: stale
        message: read $OUTPUT for $$5
        passes_as: fresh
      - until: {connect: 'localhost:80', want: refused}
        within: 5s
        every: 100us
        measure: window
        from: ready
        only_failed: true
  fixed:
    steps:
      - run: 'true'
