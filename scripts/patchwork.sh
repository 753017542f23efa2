# Sourced by the scripts beside it: builds this checkout's patchwork, unless
# PATCHWORK already names a binary.
if [ -z "${PATCHWORK:-}" ]; then
	PATCHWORK=$(cd "$(dirname "$0")/.." && pwd)/patchwork
	go build -C "$(dirname "$PATCHWORK")" -o "$PATCHWORK" ./cmd/patchwork
fi
