//go:build linux && deb

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// It needs root, to give files to the package's user, but touches only a scratch root.
func TestTheDebInstallsAndItsDaemonRuns(t *testing.T) {
	dist, root := t.TempDir(), t.TempDir()
	m := newMesh(t, "--node", "hall=light", "--node", "desk=sound", "--task", "value", "--input", "stdin")
	run(t, "kit", m.dir, "hall", "-o", filepath.Join(dist, "hall.tar.gz"))
	shell := func(script string) string {
		t.Helper()
		const inRoot = `in_root() {
			dpkg --root="$ROOT" --log=/dev/null --force-script-chrootless --force-depends "$@"
		}`
		cmd := exec.Command("sh", "-eu", "-c", inRoot+"\n"+script)
		cmd.Env = append(os.Environ(), "DIST="+dist, "ROOT="+root, "VERSION=1.2.3", "TARGET=linux-"+runtime.GOARCH)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	shell(`../release.sh $TARGET
		cd "$DIST"
		sha256sum --check SHA256SUMS
		mkdir -p "$ROOT/var/lib/dpkg"
		in_root --install *.deb
		tar -xz --strip-components=1 -C "$ROOT/var/lib/patchwork" <hall.tar.gz
		test "$(stat -c %u:%a "$ROOT/var/lib/patchwork")" = "$(grep ^patchwork: "$ROOT/etc/passwd" | cut -d: -f3):700"
		test -L "$ROOT/etc/systemd/system/multi-user.target.wants/patchworkd.service"
		"$ROOT/usr/bin/patchwork" version | grep -F "$VERSION"
		"$ROOT/usr/bin/patchworkd" --check "$ROOT/var/lib/patchwork"
		sed "s,=/usr/bin,=$ROOT/usr/bin," "$ROOT/usr/lib/systemd/system/patchworkd.service" >patchworkd.service
		systemd-analyze verify --recursive-errors=no ./patchworkd.service
		systemd-analyze security --offline=true --threshold=30 "$ROOT/usr/lib/systemd/system/patchworkd.service"`)

	unit := shell(`cat "$ROOT/usr/lib/systemd/system/patchworkd.service"`)
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1])
	metrics := freeAddress(t)
	for i, word := range command {
		command[i] = strings.ReplaceAll(word, "${METRICS}", metrics)
		if filepath.IsAbs(word) {
			command[i] = filepath.Join(root, word)
		}
	}
	m.launch(0, command...)
	m.start()
	await(t, "it has a neighbour", func() bool {
		_, text := fetch("GET", "http://"+metrics+"/metrics", "")
		return strings.Contains(text, "patchwork_neighbours 1")
	})
	m.kill(0)
	shell(`in_root --remove patchworkd
		in_root --install "$DIST"/patchworkd_*.deb
		test "$(systemctl --root="$ROOT" is-enabled patchworkd.service)" = enabled
		in_root --purge patchworkd
		test ! -e "$ROOT/usr/bin/patchworkd"
		test ! -L "$ROOT/etc/systemd/system/multi-user.target.wants/patchworkd.service"
		test -e "$ROOT/var/lib/patchwork/key"`)
}
