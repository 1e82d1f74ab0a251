format: 1
name: nightly
about: Uses each kind of entry.
budget: 30m
trials: 5
timeout: 30s
band: {rate: 20%, median: 2}
retention: {output: 14, runs: 365}
scenarios:
  - {name: unit, command: ./test.sh, expect: any}
  - name: queue
    command: [./suite.sh]
    env: {MODE: quick}
    read_junit: $TRIAL_DIR/junit.xml
    expect: fails
  - scenario: every-key.yaml
    arms: [naive, fixed]
    matrix: {load: 0}
