format: 1
about: tmux kill-server returns at once, and takes effect 0.3 s later.
program: tmux
subcommand: kill-server
late: 300ms
