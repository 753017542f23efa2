#!/bin/sh
# Cuts the demo's embedded sample from the full MNIST files.
#
#   scripts/get-data.sh mnist && scripts/make-sample.sh data/mnist
set -eu

from=${1:?usage: make-sample.sh MNIST-FOLDER}
to=$(dirname "$0")/../dataset/sample/mnist

# first FILE COUNT HEADER SIZE keeps the first COUNT items, each SIZE bytes, of
# an IDX file whose header is HEADER bytes. The count is bytes 5 to 8.
first() {
	gzip -dc "$from/$1" >"$whole"
	{
		head -c 4 "$whole"
		printf '%b' "$(printf '\\0%o' 0 0 $(($2 / 256)) $(($2 % 256)))"
		head -c $(($3 + $2 * $4)) "$whole" | tail -c +9
	} | gzip -9n >"$to/$1"
}

whole=$(mktemp)
trap 'rm -f "$whole"' EXIT

# As many hundreds as fit in 2.5 MB.
first train-images-idx3-ubyte.gz 13400 16 784
first train-labels-idx1-ubyte.gz 13400 8 1
first t10k-images-idx3-ubyte.gz 2000 16 784
first t10k-labels-idx1-ubyte.gz 2000 8 1
