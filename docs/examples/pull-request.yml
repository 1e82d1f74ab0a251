# Fails a pull request that brings a new race. Copy it to .github/workflows/races.yml.
name: races

on: pull_request

permissions:
  contents: read
  security-events: write # to show each race at its line
  actions: read # which that needs in a private repository

env:
  RACELAB: github.com/racelab/racelab/lab/cmd/racelab@latest # or a version, to keep the check as it is

jobs:
  hunt:
    runs-on: ubuntu-24.04
    timeout-minutes: 30 # more than the hunt's budget and its builds
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # GitHub's merge commit, and its first parent, which is the base as it is now
      - uses: actions/setup-go@v7
        with:
          go-version: stable
      - run: go install "$RACELAB"
      - name: Hunt the tests that the pull request can reach
        # Add --accepted FILE for known races, and --ignore-over 200ms for generous deadlines.
        run: racelab hunt --changed HEAD^1 -- go test ./...
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('results/*/hunt.json') != '' }}
        run: |
          racelab report latest --format markdown >> "$GITHUB_STEP_SUMMARY"
          racelab report latest --format sarif > races.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('races.sarif') != '' }}
        continue-on-error: true # a private repository may not have code scanning
        with:
          sarif_file: races.sarif
          category: racelab
      - uses: actions/upload-artifact@v7
        if: ${{ failure() }}
        with:
          name: races # the recipes and patches
          path: results/*-hunt-*/
