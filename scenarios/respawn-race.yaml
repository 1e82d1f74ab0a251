# yaml-language-server: $schema=scenario.schema.json
format: 1
name: respawn-race
about: respawn-pane returns once tmux has forked, before the pane runs the new program.
matrix: {tmux: [3.3a, 3.7c], cpus: [none, 0.5], load: [0, 4]}
trials: 8
timeout: 30s
files: none
# bash replaces itself with a lone command. dash does not, so under it even the fix fails.
env: {SHELL: /bin/bash}

before_all:
  - run: tmux -f /dev/null -S $TRIAL_DIR/socket new-session -d -s race -P -F '#{socket_path}'
    keep: SOCKET
before_each:
  - run: tmux -S $SOCKET split-window -d -t race -P -F '#{pane_id}' 'sleep 3600'
    keep: PANE
after_each:
  - run: tmux -S $SOCKET kill-pane -t $PANE

arms:
  naive:
    about: reads the pane's command at once
    expect: any # the rate depends on the machine, and on how tmux was built
    steps:
      - run: &respawn tmux -S $SOCKET respawn-pane -k -t $PANE 'sleep 7200'
        mark: respawned
      # The window ends with the first read that says sleep: this one, or else one of the poll's.
      - run: &read tmux -S $SOCKET display-message -p -t $PANE '#{pane_current_command}'
        want: sleep
        passes_as: sleep
        outcomes: {'': empty}
        otherwise: stale
        message: pane runs $OUTPUT
        measure: window
        from: respawned
      - until: {run: *read, want: sleep}
        within: 5s
        measure: window
        from: respawned
        only_failed: true

  paused:
    about: reads it after a pause that stands for a test framework's own work
    expect: any
    steps:
      - run: *respawn
      - pause: 10ms # long enough on an idle machine, and not under load
      - run: *read
        want: sleep
        passes_as: sleep
        outcomes: {'': empty}
        otherwise: stale
        message: pane runs $OUTPUT

  fixed:
    about: checks the pane's id at once, and polls for its command
    expect: passes
    steps:
      - run: *respawn
      - run: tmux -S $SOCKET display-message -p -t $PANE '#{pane_id}'
        want: $PANE
        otherwise: another-pane
      - until: {run: *read, want: sleep}
        within: 5s
        passes_as: sleep
