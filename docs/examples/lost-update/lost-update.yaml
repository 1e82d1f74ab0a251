format: 1
about: Two scripts read a counter before either has written it back.
matrix: {shim: [none, slow-mv.yaml]}
trials: 10

before_each:
  - shell: echo 0 >"$TRIAL_DIR/count"

arms:
  naive:
    expect:
      - {when: {shim: slow-mv.yaml}, then: fails}
      - any
    steps:
      - together:
          - run: ./increment.sh $TRIAL_DIR/count
          - run: ./increment.sh $TRIAL_DIR/count
        measure: both
      - &check
        run: cat $TRIAL_DIR/count
        want: 2
        otherwise: lost-update
        message: the count is $OUTPUT

  fixed:
    expect: passes
    steps:
      - together:
          - run: flock $TRIAL_DIR/lock ./increment.sh $TRIAL_DIR/count
          - run: flock $TRIAL_DIR/lock ./increment.sh $TRIAL_DIR/count
        measure: both
      - *check
