version: "2"
run:
  build-tags: [browser, soak]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, gocognit, intrange, misspell, modernize, nilerr, revive, testifylint, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    gocognit:
      min-complexity: 30
    depguard:
      rules:
        docker-stays-in-engine:
          files: ["$all", "!**/lab/internal/backend/docker/engine/**"]
          deny:
            - {pkg: github.com/docker/docker, desc: only package engine talks to Docker}
            - {pkg: github.com/testcontainers, desc: only package engine talks to Docker}
        statistics-stay-in-stats:
          files: ["$all", "!**/lab/internal/stats/**"]
          deny:
            - {pkg: gonum.org/v1/gonum/stat, desc: only package stats uses gonum's statistics}
            - {pkg: gonum.org/v1/gonum/mathext, desc: only package stats uses gonum's statistics}
        reports-come-from-records:
          files: ["**/lab/internal/experiment/summary/**", "**/lab/internal/method/verdict/**", "**/lab/internal/report/**"]
          deny:
            - {pkg: github.com/racelab/racelab/lab/internal/backend/docker/engine, desc: reports are computed from stored files alone}
            - {pkg: github.com/racelab/racelab/lab/internal/experiment$, desc: reports are computed from stored files alone}
        agent-builds-offline:
          files: ["**/lab/internal/agent/*/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/racelab/racelab/lab/internal/agent/]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
