#!/bin/sh
# Downloads a public data set and verifies it against data-sets.txt.
#
#   scripts/get-data.sh NAME [FOLDER]     FOLDER is data/NAME unless given
#
# With PATCHWORK_MIRROR set to a URL, each file comes from URL/FILE instead.
# Files that are already right are kept. Tars stay packed: --data reads them.
set -eu

list=$(dirname "$0")/data-sets.txt
name=${1:-}
folder=${2:-data/$name}

fail() {
	echo "get-data.sh: $*" >&2
	exit 1
}

checksum() { md5sum <"$1" | cut -d' ' -f1; }

files=$(awk -v name="$name" '!/^#/ && $1 == name { print $2, $3, $4 }' "$list")
[ -n "$files" ] || fail "usage: get-data.sh NAME [FOLDER], where NAME is one of:" \
	"$(awk '!/^#/ && !seen[$1]++ { print $1 }' "$list" | xargs)"
for tool in curl md5sum; do
	command -v "$tool" >/dev/null || fail "$tool is not installed: install it and run this again"
done

mkdir -p "$folder"
partial=$folder/.download.$$
trap 'rm -f "$partial"' EXIT
trap 'exit 130' INT TERM

while read -r file want url; do
	if [ -f "$folder/$file" ] && [ "$(checksum "$folder/$file")" = "$want" ]; then
		continue
	fi
	[ -z "${PATCHWORK_MIRROR:-}" ] || url=${PATCHWORK_MIRROR%/}/$file
	echo "fetching $url" >&2
	curl --fail --location --retry 2 --progress-bar --output "$partial" "$url" ||
		fail "cannot download $url: check the connection, or set PATCHWORK_MIRROR to a URL that serves $file"
	[ -s "$partial" ] ||
		fail "$url sent an empty file, as sites that only serve browsers do: save it from a browser as $folder/$file"
	got=$(checksum "$partial")
	[ "$got" = "$want" ] ||
		fail "$url has MD5 $got, not $want: try again, or set PATCHWORK_MIRROR to another source"
	mv "$partial" "$folder/$file"
done <<FILES
$files
FILES
echo "$folder"
