# What `racelab run` leads with. Each row sets the arm `naive` against `fixed` under one condition, whose other axes are plain.
# The published figures are the reporters' own, from other machines; docs/figures.md has more.
- {scenario: respawn-race, label: idle, trials: 40, published: 197/200, condition: {tmux: 3.7c}}
- {scenario: respawn-race, label: loaded, trials: 25, condition: {tmux: 3.7c, load: 2x}}

- {scenario: kill-server-window, label: idle, trials: 40, published: "162/200, 1.2 ms", condition: {tmux: 3.7c}}
- {scenario: kill-server-window, label: loaded, trials: 25, condition: {tmux: 3.7c, load: 2x}}

- {scenario: single-processor-supervisor, label: "GOMAXPROCS=1, idle", trials: 30, published: 30/30, condition: {gomaxprocs: "1"}}
- {scenario: single-processor-supervisor, label: "GOMAXPROCS=1, loaded", trials: 25, condition: {gomaxprocs: "1", load: 2x}}
- {scenario: single-processor-supervisor, label: "GOMAXPROCS=2, idle", trials: 30, published: 0/30, condition: {gomaxprocs: "2"}}
