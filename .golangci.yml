version: "2"
run:
  tests: true
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, rowserrcheck, sqlclosecheck, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # The linter cannot follow a response through the generic must function of these tests.
      - {path: worker/gateway/.*_test\.go, linters: [bodyclose]}
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
