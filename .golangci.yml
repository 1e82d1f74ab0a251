version: "2"
run:
  build-tags: [browser, conformance, soak]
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
        lower-stages-run-nothing:
          files: ["**/lab/internal/describe/**", "**/lab/internal/source/**", "**/lab/internal/testkind/**", "**/lab/internal/store/**", "**/lab/internal/stats/**", "**/lab/internal/report/**", "**/lab/internal/experiment/summary/**", "**/lab/internal/method/verdict/**", "!$test"]
          deny:
            - {pkg: github.com/racelab/racelab/lab/internal/backend, desc: this package works without running a trial}
            - {pkg: github.com/racelab/racelab/lab/internal/experiment$, desc: this package works without running a trial}
            - {pkg: github.com/racelab/racelab/lab/internal/experiment/prepare, desc: this package works without running a trial}
            - {pkg: github.com/racelab/racelab/lab/internal/cli, desc: this package works without running a trial}
        methods-know-no-engine:
          files: ["**/lab/internal/method/**", "**/lab/internal/experiment/*.go", "!$test"]
          deny:
            - {pkg: github.com/racelab/racelab/lab/internal/backend, desc: trials run through experiment.Backend}
            - {pkg: github.com/racelab/racelab/lab/internal/report$, desc: trials run through experiment.Backend}
            - {pkg: github.com/racelab/racelab/lab/internal/evidence, desc: trials run through experiment.Backend}
            - {pkg: github.com/racelab/racelab/lab/internal/cli, desc: trials run through experiment.Backend}
        shared-code-knows-no-method:
          files: ["**/lab/internal/describe/**", "**/lab/internal/source/**", "**/lab/internal/testkind/**", "**/lab/internal/store/**", "**/lab/internal/stats/**", "**/lab/internal/report/**", "**/lab/internal/experiment/**", "**/lab/internal/backend/**", "!$test"]
          deny:
            - {pkg: github.com/racelab/racelab/lab/internal/method$, desc: a method is one package}
            - {pkg: github.com/racelab/racelab/lab/internal/method/run, desc: a method is one package}
            - {pkg: github.com/racelab/racelab/lab/internal/method/compare, desc: a method is one package}
            - {pkg: github.com/racelab/racelab/lab/internal/method/bisect, desc: a method is one package}
            - {pkg: github.com/racelab/racelab/lab/internal/method/sweep, desc: a method is one package}
            - {pkg: github.com/racelab/racelab/lab/internal/method/hunt, desc: a method is one package}
            - {pkg: github.com/racelab/racelab/lab/internal/method/suite, desc: a method is one package}
        reports-compute-nothing:
          files: ["**/lab/internal/report/**", "!$test"]
          deny:
            - {pkg: github.com/racelab/racelab/lab/internal/stats, desc: a page shows only what the JSON has}
        agent-builds-offline:
          files: ["**/lab/internal/agent/*/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/racelab/racelab/lab/internal/agent/]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
