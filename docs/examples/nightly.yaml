# The sweep that github-actions.yml runs. Copy it to the root of your repository.
format: 1
budget: 1h
trials: 100
scenarios:
  - name: unit
    command: go test ./...
    expect: any # a flake is no alarm until it gets worse
    matrix: {load: [0, 1x], gomaxprocs: [1, 4]}
