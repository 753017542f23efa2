#!/bin/sh
# Kill and restart a local mesh's daemons at random, and leave them all running.
#
#   scripts/churn.sh DIR [--rate 0.3] [--for 1m] [other flags of patchwork churn]
#
# Set PATCHWORK to use a binary of your own.
set -eu
. "$(dirname "$0")/patchwork.sh"
exec "$PATCHWORK" churn "$@"
