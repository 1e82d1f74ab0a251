# yaml-language-server: $schema=scenario.schema.json
format: 1
name: single-processor-supervisor
about: A Go supervisor wakes a parent before its child's result is booked, and loses on one processor.
matrix:
  - {gomaxprocs: [1, 2, 4], cpus: [none, 0.5], load: [0, 4]}
  - {cores: 1}
trials: 8
timeout: 30s
files: supervisor
programs: {supervisor: .}

arms:
  naive:
    about: wakes the parent when the child's row is done
    # One processor fixes the order, unless the loop is stalled for so long that Go preempts it.
    expect:
      - {when: {gomaxprocs: 1, cpus: none, load: 0, hold: none}, then: fails}
      - {when: {gomaxprocs: default, cores: 1, cpus: none, load: 0, hold: none}, then: fails}
      - any
    steps:
      - run: supervisor -wake-on row
        <<: &check
          want: done
          otherwise: unfinished
          message: outcome = "$OUTPUT", want "done"

  fixed:
    about: keeps the parent parked until the child's result is booked
    expect: passes
    steps:
      - run: supervisor -wake-on booking
        <<: *check
