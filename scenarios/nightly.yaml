# The nightly sweep: racelab sweep scenarios/nightly.yaml
format: 1
name: nightly
about: The three races over every pinned tmux, with and without a quota, idle and under load.
budget: 5h # most of it is spent only to confirm what moved, if anything did
trials: 100
retention: {output: 14, runs: 365}

scenarios:
  - scenario: respawn-race
    matrix: &everywhere
      tmux: &pinned [3.1c, 3.3a, 3.5a, 3.6b, 3.7c]
      cpus: [none, 0.5]
      load: [0, 4]

  - scenario: kill-server-window
    plain: true
    matrix:
      - *everywhere
      - {tmux: *pinned, shim: late-kill}

  # It uses no tmux, and its own matrix has the quotas and the load.
  - single-processor-supervisor
