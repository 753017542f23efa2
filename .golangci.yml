version: "2"
run:
  build-tags: [netns, browser, broker, qemu, deb]
linters:
  enable: [revive, errorlint, misspell, unconvert, usestdlibvars, wastedassign]
  settings:
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [mosquitto]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
