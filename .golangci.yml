# For both modules.
version: "2"

run:
  build-tags: [dist]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godot
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        handler:
          files: ["**/handler/*.go", "**/drain/*.go", "!$test"]
          deny:
            - {pkg: github.com/aws, desc: only a source knows its service}
            - {pkg: github.com/nats-io, desc: only a source knows its service}
        drain:
          files: ["**/drain/*.go", "!$test"]
          deny:
            - {pkg: github.com/lifeboat/lifeboat/api, desc: a drain knows nothing of events}
            - {pkg: github.com/lifeboat/lifeboat/sources, desc: a drain knows nothing of events}
    gocognit:
      min-complexity: 25
    govet:
      enable-all: true
      disable: [fieldalignment, shadow]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [float-compare] # metrics count in floats
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lifeboat/lifeboat]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
