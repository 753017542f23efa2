#!/bin/sh
# Start a mesh of daemons on localhost, first making it if DIR holds none.
#
#   scripts/start.sh DIR [NODES] [TOPOLOGY] [flags of patchwork init]
#
# "patchwork down DIR" stops them. Set PATCHWORK to use a binary of your own.
set -eu
dir=${1:?usage: start.sh DIR [NODES] [TOPOLOGY] [flags of patchwork init]}
shift
nodes=0 topology=
case ${1:--} in -*) ;; *) nodes=$1 && shift ;; esac
case ${1:--} in -*) ;; *) topology=$1 && shift ;; esac
. "$(dirname "$0")/patchwork.sh"

if [ -e "$dir/mesh.toml" ]; then
	echo "$dir already holds a mesh: starting it as it is." >&2
else
	"$PATCHWORK" init "$dir" --nodes "$nodes" --topology "$topology" "$@"
fi
exec "$PATCHWORK" up "$dir"
