version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # The SDK deprecates the classic schema, which file provisioning takes in every version of Grafana.
      - path: ^dashboards/
        linters: [staticcheck]
        text: 'SA1019: .*/dashboard\.(Dashboard|NewDashboardBuilder) is deprecated'
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/watchbill/watchbill
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
