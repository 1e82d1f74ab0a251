format: 1
name: every-key
about: Uses each kind of key and step, and fails in odd trials.
matrix:
  - {cpus: 0.5, cores: 1, gomaxprocs: 2, load: [0, 1], shim: none, hold: none, vary: {FLAVOUR: [plain]}}
trials: 6
timeout: 20s
files: none
max_copy: 1MiB
fresh_copy: false
env: {GREETING: hello}
private_env: [TOKEN=example]
beside: sleep 1
network: false
memory: 256MiB
processes: 128
temp_size: 16MiB
match: trial
fail_on_leftovers: true
before_all:
  - run: ["true"]
before_each:
  - shell: echo $((TRIAL % 2))
    keep: ODD
after_each:
  - run: rm -f $TRIAL_DIR/ready
    exit: any
arms:
  naive:
    about: fails in odd trials
    expect:
      - {when: {load: 0}, then: fails}
      - {at_least: 1%}
    steps:
      - together:
          - [{pause: 2ms}, {run: touch $TRIAL_DIR/ready}]
          - run: echo $GREETING
            matches: ^h
        mark: released
      - until: {file: $TRIAL_DIR/ready}
        within: 5s
        every: 1ms
        measure: window
        from: released
      - connect: $TRIAL_DIR/socket
        want: refused
      - run: echo $ODD
        want: "0"
        outcomes: {"": empty}
        otherwise: odd
        passes_as: even
        message: the trial is odd
  fixed:
    expect: passes
    steps:
      - file: $TRIAL_DIR/ready
        want: missing
