version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gochecknoinits, lll, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    lll:
      line-length: 120
    errcheck:
      # Closing what was only read, and printing to a terminal, leave nothing to handle.
      exclude-functions: [golang.org/x/sys/unix.Close]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
