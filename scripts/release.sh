#!/bin/sh
# Builds static binaries, and packs them in dist/ as archives and .deb packages
# with their checksums.
#
#   scripts/release.sh                           every target
#   scripts/release.sh linux-arm64 linux-armv6   only these
#
# DIST names another folder, and VERSION the version (default: from the last commit).
set -eu
cd "$(dirname "$0")/.."

all="linux-arm64 linux-armv7 linux-armv6 linux-amd64 darwin-arm64 darwin-amd64 windows-amd64"
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
max_daemon_bytes=25000000

# shellcheck disable=SC2086 # the list is meant to be split
[ $# -gt 0 ] || set -- $all
for target; do
	case " $all " in
	*" $target "*) ;;
	*) echo "release.sh: there is no target $target: use some of $all" >&2 && exit 2 ;;
	esac
done

VERSION=${VERSION:-$(TZ=UTC git log -1 --format=0.0.0+%cd.%h --date=format-local:%Y%m%d%H%M)}
export VERSION
mkdir -p "${DIST:=dist}"
DIST=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for target; do
	echo "$target" >&2
	os=${target%-*} cpu=${target#*-} commands=./cmd/patchwork
	case $cpu in
	# ARMv6 and ARMv7 are both armhf to apt, which could not choose between two packages.
	# So the one armhf package has the ARMv6 build, which runs on both.
	armv6) platform="GOARCH=arm GOARM=6" deb_arch=armhf ;;
	armv7) platform="GOARCH=arm GOARM=7" deb_arch= ;;
	*) platform="GOARCH=$cpu" deb_arch=$cpu ;;
	esac
	[ "$os" != linux ] || commands="$commands ./cmd/patchworkd"
	name=patchwork_${VERSION}_$target
	# shellcheck disable=SC2086
	env CGO_ENABLED=0 GOOS="$os" $platform go build -trimpath \
		-ldflags="-s -w -X patchwork/cmd/internal/build.release=$VERSION" -o "$stage/$name/" $commands

	if [ "$os" = linux ]; then
		if [ "$(wc -c <"$stage/$name/patchworkd")" -gt $max_daemon_bytes ]; then
			echo "release.sh: patchworkd for $target is over $max_daemon_bytes bytes: find what it has come to import" >&2
			exit 1
		fi
		cp scripts/deb/patchworkd.service "$stage/$name/"
	fi
	if [ "$os" = linux ] && [ -n "$deb_arch" ]; then
		for package in patchworkd patchwork; do
			ARCH=$deb_arch BUILT=$stage/$name go run $nfpm package --packager deb \
				--config scripts/deb/$package.yaml --target "$DIST/${package}_${VERSION}_$target.deb" >/dev/null
		done
	fi
	tar -C "$stage" -czf "$DIST/$name.tar.gz" "$name"
done

cd "$DIST"
sha256sum patchwork*_"$VERSION"_* | tee SHA256SUMS
