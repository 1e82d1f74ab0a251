# yaml-language-server: $schema=scenario.schema.json
format: 1
name: kill-server-window
about: kill-server returns while the server still answers on its socket.
matrix:
  - {tmux: [3.3a, 3.7c], cpus: [none, 0.5], load: [0, 4]}
  - {tmux: 3.7c, shim: late-kill}
trials: 8
timeout: 30s
files: none
env: {SHELL: /bin/bash}

before_each:
  - run: tmux -f /dev/null -S $TRIAL_DIR/own new-session -d -P -F '#{pid}'
    keep: SERVER
after_each:
  # By pid, since kill-server is what is being tested.
  - shell: kill $SERVER $OTHER_SERVER 2>/dev/null
    exit: any

arms:
  naive:
    about: connects at once
    expect:
      - {when: {shim: late-kill}, then: fails}
      - any # the rate depends on the machine, and on how tmux was built
    steps:
      - &kill
        run: tmux -S $TRIAL_DIR/own kill-server
        mark: killed
      - connect: $TRIAL_DIR/own
        want: refused
        otherwise: still-listening
        message: the server still answers after kill-server
      - until: {connect: $TRIAL_DIR/own, want: refused}
        within: 10s
        measure: window
        from: killed
        only_failed: true

  paused:
    about: sweeps for leaked servers after a pause, as a slow build tool does
    expect:
      - {when: {shim: late-kill}, then: fails}
      - any
    steps:
      - *kill
      - pause: 25ms
      - &sweep-own
        connect: $TRIAL_DIR/own
        want: refused
        otherwise: still-listening
        message: the sweep takes the dying server for a leak
      - &sweep-other
        connect: $TRIAL_DIR/other
        want: refused
        otherwise: leaked
        message: the sweep found a second server

  fixed:
    about: waits until the server no longer answers, then sweeps
    expect: passes
    steps:
      - *kill
      - &wait
        until: {connect: $TRIAL_DIR/own, want: refused}
        within: 10s
      - *sweep-own
      - *sweep-other

  leak:
    about: as fixed, with a second server really left running, which the sweep must still report
    expect: {at_least: 100%}
    steps:
      - run: tmux -f /dev/null -S $TRIAL_DIR/other new-session -d -P -F '#{pid}'
        keep: OTHER_SERVER
      - *kill
      - *wait
      - *sweep-own
      - *sweep-other
