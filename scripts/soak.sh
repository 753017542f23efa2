#!/bin/sh
# Play new samples to a local mesh while its daemons are killed, frozen and
# restarted at random. Fails if an acknowledged prediction is lost, a daemon
# crashes, or memory or goroutines keep growing.
#
#   scripts/soak.sh [DURATION [SEED]]      by default 20m and 1
set -eu
exec go test -C "$(dirname "$0")/e2e" -run '^TestSoak$' -v -timeout 0 -soak "${1:-20m}" -soak-seed "${2:-1}"
