#!/bin/sh
# Measures everything in docs/performance.md, in one run, beside PyTorch, gonum and
# stock signed GossipSub. It needs mosquitto, GNU time, and about ten minutes on two idle cores.
#
#   scripts/measure.sh MNIST_FOLDER [PYTHON_WITH_TORCH]
set -eu
[ $# -ge 1 ] || { echo "usage: $0 MNIST_FOLDER [PYTHON_WITH_TORCH]" >&2; exit 2; }
MNIST=$(cd "$1" && pwd)
export MNIST
python=${2:-python3}
cd "$(dirname "$0")/.."

bench() { go test -run '^$' -timeout 1h -bench "$@"; }

bench Gemm -cpu 1 -benchtime 0.2s ./learner/kernel
bench Step -cpu 1 ./learner/models
"$python" scripts/yardstick/models.py
bench Epoch ./gossip/lockstep
"$python" scripts/yardstick/mvfl.py
bench Exchange ./p2p
bench . ./sink ./sink/flight
bench . -tags broker -benchtime 1x ./scripts/e2e
