# A nightly sweep over four runners. Copy it to .github/workflows/nightly.yml, and nightly.yaml to the root.
# The first night has no baseline, and so fails. Download its artifact, run the `racelab accept` that its
# summary gives, and commit the file.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  SWEEP: nightly.yaml
  RACELAB: github.com/racelab/racelab/lab/cmd/racelab@latest # pin a version: merge refuses shards of two

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 120 # more than the sweep's budget and its builds, so that a shard ends by itself
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # the baseline's own commit is built again to confirm a move
      - uses: actions/setup-go@v7
        with:
          go-version: stable
      - run: go install "$RACELAB"
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          # The merge gives the verdict. Only a bad file (2) or an interrupt (130) fails a shard.
          racelab sweep "$SWEEP" --shard "$SHARD" || case $? in 1 | 3 | 4) ;; *) exit 1 ;; esac
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: results/*-nightly*/ # has no value of --env; results/store, with your files, stays here
          overwrite: true

  gate:
    needs: shard
    if: ${{ !cancelled() }} # a missing shard makes the gate inconclusive; it must not skip it
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version: stable
      - run: go install "$RACELAB"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - name: Merge and judge
        run: racelab merge shards --out merged --reports reports
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('reports/summary.md') != '' }}
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: nightly # download it to `racelab accept` the run
          path: |
            merged
            reports
