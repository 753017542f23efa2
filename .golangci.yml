version: "2"
run:
  build-tags: [netns, browser, broker, qemu, deb]
linters:
  enable: [revive, errorlint, gocritic, lll, misspell, unconvert, usestdlibvars, wastedassign]
  settings:
    gocritic:
      disable-all: true
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/scripts/lint/rules.go
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [mosquitto]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
