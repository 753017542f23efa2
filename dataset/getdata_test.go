//go:build linux

package dataset_test

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// The script runs beside a list of this test's own, so that every address it
// knows is the local server's.
func TestGetDataScript(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/home/7", "/mirror/toy.bin":
			_, _ = fmt.Fprint(w, "right")
		case "/stale/toy.bin":
			_, _ = fmt.Fprint(w, "wrong")
		case "/guarded/toy.bin":
			w.WriteHeader(http.StatusAccepted)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	script, err := os.ReadFile("../scripts/get-data.sh")
	if err != nil {
		t.Fatal(err)
	}
	scripts := folder(t, files{
		"get-data.sh":   string(script),
		"data-sets.txt": fmt.Sprintf("# comment\ntoy toy.bin %x %s/home/7\n", md5.Sum([]byte("right")), server.URL),
	})
	run := func(name, into, mirror string) (string, error) {
		cmd := exec.Command("sh", filepath.Join(scripts, "get-data.sh"), name, into)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PATCHWORK_MIRROR=" + mirror}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}

	for _, mirror := range []string{"", server.URL + "/mirror/"} {
		into := filepath.Join(t.TempDir(), "my data")
		requests.Store(0)
		for range 2 {
			if out, err := run("toy", into, mirror); err != nil {
				t.Fatalf("mirror %q: %v: %s", mirror, err, out)
			}
		}
		if got, _ := os.ReadFile(filepath.Join(into, "toy.bin")); string(got) != "right" || requests.Load() != 1 {
			t.Errorf("mirror %q: got %q in %d requests, want the file in one", mirror, got, requests.Load())
		}
	}
	for _, c := range []struct{ name, mirror, want string }{
		{"toy", server.URL + "/stale", "has MD5"},
		{"toy", server.URL + "/guarded", "sent an empty file"},
		{"toy", server.URL + "/nowhere", "cannot download"},
		{"typo", server.URL, "NAME is one of: toy"},
	} {
		into := t.TempDir()
		out, err := run(c.name, into, c.mirror)
		if left, _ := os.ReadDir(into); err == nil || !strings.Contains(out, c.want) || len(left) > 0 {
			t.Errorf("%+v: error %v, output %q, left behind %v", c, err, out, left)
		}
	}
}
