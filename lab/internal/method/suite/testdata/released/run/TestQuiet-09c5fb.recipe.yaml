format: 1
name: command
about: TestQuiet fails 8/8 (control 0/8) when it runs after TestLoud
matrix:
  test: TestLoud TestQuiet
trials: 20
files: $PWD
command: [go, test, .]
